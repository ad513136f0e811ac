"""Drift from the producer to the registered proposal, with real processes."""

import json

import pytest

from registry.client.http import ApiError
from tests.streams.validation.stack import deployment, running_stack
from tests.support import streams
from tests.support.schemas import record
from tests.support.waiting import wait_until

SENSOR = """\
meta: {name: NAME, version: "1.0"}
spec: |
  # One reading.
  - {name: device, type: string, key: true}
  - {name: celsius, type: integer}
"""


@pytest.fixture(scope="module")
def stack(kafka_hosts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    with (
        running_stack(folder, deployment(kafka_hosts)) as stack,
        streams.StreamsProcess(folder, stack.kafka, only=("validation", "alerting")) as worker,
    ):
        stack.folder = folder
        yield stack
        assert not worker.has_logged("Traceback"), worker.child.log_tail(100)


def bound(stack, topic):
    file = stack.folder / f"{topic}.yaml"
    file.write_text(SENSOR.replace("NAME", topic))
    stack.client.create_schemas(file)
    stack.bind(topic, topic)
    return file


def send(stack, topic, *values):
    stack.produce(topic, [json.dumps(value).encode() for value in values])


def drift(stack, topic, count):
    def found():
        alerts = list(stack.client.alerts(types="payload.drift", subject=topic))
        return len(alerts) >= count and alerts

    return wait_until(found, what=f"{count} drift alerts")


def test_drift_is_told_once_and_its_proposal_is_accepted(stack, topic):
    bound(stack, topic)
    send(stack, topic, {"device": "a", "celsius": 1}, {"device": "a", "celsius": 1, "volts": 3.3})
    [first] = drift(stack, topic, 1)
    send(stack, topic, {"device": "a", "celsius": "warm", "volts": 3.1})
    _, second = drift(stack, topic, 2)
    assert [(each["data"]["kind"], each["data"]["path"]) for each in (first, second)] == [
        ("new_field", "volts"),
        ("changed_type", "celsius"),
    ]
    assert second["data"]["proposal"]["covers"] == ["volts", "celsius"]

    accept = stack.client.accept_proposal
    assert accept(first["id"], dry_run=True)["id"] is None
    results = [accept(each["id"]) for each in (first, second, second, first)]
    assert [(each["result"], each["label"]) for each in results] == [
        ("created", "1.1"),
        ("created", "1.2"),
        ("unchanged", "1.2"),
        ("unchanged", "1.1"),
    ]
    send(stack, topic, {"device": "a", "celsius": "warm", "volts": 3.1})
    assert list(map(len, stack.outputs(topic))) == [3, 1]

    [created, *_] = stack.client.alerts(types="schema.changed", subject=topic)
    with pytest.raises(ApiError) as refusal:
        accept(created["id"])
    assert refusal.value.code == "nothing_proposed"


def test_a_framed_producer_that_moves_to_another_version_is_noticed(stack, topic):
    schemas = record(id="long"), record(id=("long", 0))
    ids = [stack.register(topic, each) for each in schemas]
    stack.bind(topic, topic)
    stack.produce(topic, [streams.framed(each, streams.avro(schemas[0], {"id": 1})) for each in ids])
    [alert] = drift(stack, topic, 1)
    assert [alert["data"][key] for key in ("kind", "version", "previous_versions")] == ["new_version", 2, [1]]
