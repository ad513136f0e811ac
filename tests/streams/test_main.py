import subprocess

from tests.support.nodes import SCHEMALOG
from tests.support.streams import StreamsProcess


def test_without_kafka_it_is_a_usage_error():
    done = subprocess.run([*SCHEMALOG, "streams"], capture_output=True, text=True, env={"COLUMNS": "200"})
    assert (done.returncode, "The processors need Kafka" in done.stderr) == (2, True)


def test_a_processor_that_cannot_run_ends_the_process_with_the_reason(kafka, tmp_path):
    (tmp_path / "validation").write_text("a file where its folder should be")
    child = StreamsProcess(tmp_path, kafka).start(wait=False).child
    with child:
        assert child.wait(60) == 1
    assert "The validation processor cannot run. Cannot create" in child.log_tail()
