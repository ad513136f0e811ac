"""From a contract file to sorted records, by the command alone."""

import json

import pytest

from tests.cli.shell import contract, ok, run
from tests.streams.validation.stack import deployment, running_stack
from tests.support.schemas import record
from tests.support.streams import StreamsProcess, avro, create_topic, framed, text_headers

GOOD = {"parcel_id": 1, "carrier": "DHL", "status": "sent"}


@pytest.fixture
def stack(kafka_hosts, tmp_path, monkeypatch):
    with running_stack(tmp_path, deployment(kafka_hosts)) as started:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("SCHEMALOG_URL", started.node.url)
        yield started


def create(folder, *parts, **more):
    (folder / "c.yaml").write_text(contract(*parts, **more))
    return ok("schema create --config c.yaml --json").json[0]


def test_records_are_sorted_by_their_contract_and_by_when_it_was_disabled(stack, topic, tmp_path):
    parcels, orders = f"{topic}-parcels", f"{topic}-orders"
    create(tmp_path, "parcel", "1.0", provider="infinyon/avro-schema@0.1.0")
    schema = record(id="long")
    order = framed(create(tmp_path, "orders", "1.0", schema, "avro")["id"], avro(schema, {"id": 1}))
    good, bad = (json.dumps(each).encode() for each in (GOOD, GOOD | {"parcel_id": "one"}))
    for name, bound, before in (("parcel", parcels, [good, bad]), ("orders", orders, [order])):
        create_topic(stack.kafka, bound)
        assert f'Did you mean "{name}"?' in run(f"schema apply {name}x {bound}").err
        ok(f"schema apply {name} {bound}")
        assert f'binding "{bound}"' in run(f"schema delete {name}").err
        stack.produce(bound, before)
        ok(f"schema disable {name}@1.0")
        stack.produce(bound, before[:1])

    def verdicts(bound):
        valid, letters = stack.outputs(bound)
        told = [text_headers(letter) for letter in letters]
        return (
            [each.value() for each in valid],
            [(each["schemalog.source.offset"], each["schemalog.error.path"]) for each in told],
            told[-1]["schemalog.error.kind"],
        )

    with StreamsProcess(tmp_path, stack.kafka):  # only now, so that it lags behind the disable
        assert verdicts(orders) == ([order], [("1", "$")], "disabled_version")
        assert verdicts(parcels) == ([good], [("1", "parcel_id"), ("2", "$")], "disabled_version")
        ok("schema enable orders@1.0")
        stack.produce(orders, [order])
        assert verdicts(orders)[0] == [order, order]
