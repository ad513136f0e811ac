import pytest

from tests.streams.validation.stack import deployment, running_stack
from tests.support.streams import StreamsProcess


@pytest.fixture(scope="module")
def stack(kafka_hosts, tmp_path_factory):
    """One node and one validator for a module. They share a data folder, as they may."""
    data_dir = tmp_path_factory.mktemp("stack")
    with (
        running_stack(data_dir, deployment(kafka_hosts)) as stack,
        StreamsProcess(data_dir, stack.kafka) as stack.worker,
    ):
        yield stack
        assert not stack.worker.has_logged("Traceback"), stack.worker.child.log_tail(100)
