"""The validator, exactly once, beside a plain consume-and-produce loop."""

import io
import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.speed.measure import Comparison, cpu_s, order, order_schema
from registry.dev.children import Child
from registry.dev.stack import Stack
from registry.kafka.admin import Admin
from schemalog import Client

RECORDS = 200_000
DISTINCT = 1000


class Pipe:
    """Feeds a topic, and reads its outputs until every record has come out where it should."""

    def __init__(self, stack: Stack, topic: str, *, as_keys: bool = False) -> None:
        self._as_keys = as_keys
        self._stack = stack
        self._topic = topic
        self._producer = Producer(stack.kafka.config({"linger.ms": 20, "queue.buffering.max.messages": 0}))
        self._consumer = Consumer(stack.kafka.config({"group.id": "benchmark", "fetch.queue.backoff.ms": 10}))
        self._consumer.assign(
            [TopicPartition(f"{topic}.{end}", 0, OFFSET_BEGINNING) for end in ("valid", "dlq")]
        )

    def pass_through(self, values: Sequence[bytes], bad: int = 0) -> None:
        for value in values:
            self._producer.produce(self._topic, *((None, value) if self._as_keys else (value, b"key")))
        self._producer.flush()
        counts = {f"{self._topic}.valid": 0, f"{self._topic}.dlq": 0}

        def all_out() -> bool:
            while records := self._consumer.consume(20_000, 0.05):
                for record in records:
                    counts[str(record.topic())] += 1
            return sum(counts.values()) >= len(values)

        self._stack.wait_for(f"the outputs of {self._topic}", all_out)
        if list(counts.values()) != [len(values) - bad, bad]:
            raise AssertionError(f"Wrong outputs: {counts}.")


def compare_validation(stack: Stack, folder: Path, rounds: int) -> list[Comparison]:
    admin = Admin(stack.kafka)
    for topic in ("checked", "copied", "copied.valid", "copied.dlq"):
        admin.create_topic(topic, 1, {})
        admin.await_topic(topic)
    with Client(stack.url) as client:
        schema_id = client.register("checked-value", order_schema()).id
        client.apply_schema("checked-value", "checked")
    good = [_framed(schema_id, number) for number in range(DISTINCT)] * (RECORDS // DISTINCT)
    mixed = [value if number % 10 else value[:-20] for number, value in enumerate(good)]
    checked, copied, validator = Pipe(stack, "checked"), Pipe(stack, "copied"), stack.children["processors"]
    command = [sys.executable, "-m", "benchmarks.speed.floors", "copy", stack.kafka.hosts, "copied"]
    clean, tenth_bad, floor = [], [], []
    with Child(command, log_path=folder / "floor.log") as copier:
        for pipe in (checked, copied):
            pipe.pass_through(good[:DISTINCT])  # so that starting up is not counted
        for _ in range(rounds):
            clean.append(cpu_s(validator, partial(checked.pass_through, good)) / RECORDS)
            tenth_bad.append(cpu_s(validator, partial(checked.pass_through, mixed, RECORDS // 10)) / RECORDS)
            floor.append(cpu_s(copier, partial(copied.pass_through, good)) / RECORDS)
    return [
        Comparison(f"Avro record of {len(good[-1])} bytes, checked", clean, floor),
        Comparison("the same, with 10% bad", tenth_bad, floor),
    ]


def _framed(schema_id: int, number: int) -> bytes:
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, json.loads(order_schema()), order(number))
    return b"\0" + schema_id.to_bytes(4) + datum.getvalue()
