import pytest

from tests.support.nodes import running_node


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    """The target. Tests that share it keep to contexts of their own."""
    with running_node(tmp_path_factory.mktemp("here")) as node:
        yield node
