"""A temporary folder stands in for the broker: it too is made on entry and gone on exit."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.brokers import SharedBrokers, shared_broker

WORKER = """
import sys, tempfile
from tests.support.brokers import shared_broker
print(shared_broker(sys.argv[1], tempfile.TemporaryDirectory), end="")
"""


def test_workers_share_one_broker_that_outlives_the_first_to_ask_and_ends_with_the_run(pytestconfig):
    with closing(SharedBrokers()) as shared:
        worker = [sys.executable, "-c", WORKER, shared.address]
        first = subprocess.check_output(worker, cwd=pytestconfig.rootpath, text=True)
        assert shared_broker(shared.address, TemporaryDirectory) == first
        assert Path(first).is_dir()
    assert not Path(first).exists()
