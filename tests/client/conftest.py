import pytest

import schemalog
from tests.support.nodes import running_node


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    with running_node(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture
def client(node):
    with schemalog.Client(node.url) as client:
        yield client
