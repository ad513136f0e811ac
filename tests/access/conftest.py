import pytest

from tests.support.access import signed_in_node


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    """One node with sign-in. Each test uses names of its own."""
    with signed_in_node(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture
def http(node):
    return node.http
