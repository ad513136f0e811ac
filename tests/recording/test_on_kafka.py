"""Recorders as processes on a real broker. Totals are read as any client would, and must be exact."""

import json
import os
import random
import shutil
import signal
import threading
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import httpx
import pytest

from registry.dev.ports import free_port
from registry.kafka import Kafka
from registry.kafka.admin import Admin
from registry.recordings.entities import RECORDINGS
from registry.recordings.topics import shuffle_topic, state_topic
from schemalog import Client
from tests.support.nodes import running_node
from tests.support.streams import StreamsProcess, avro, create_topic, delete_topic, framed, produce
from tests.support.waiting import wait_until

NEW_YEAR = datetime(2020, 1, 1, tzinfo=UTC)
WAIT_S = 90


def usage_schema(scale=2):
    types = {
        "event_id": "string",
        "customer": "string",
        "amount": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": scale},
        "used_at": {"type": "long", "logicalType": "timestamp-millis"},
    }
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return json.dumps({"type": "record", "name": "Usage", "fields": fields})


@pytest.fixture(scope="module")
def site(kafka_hosts, tmp_path_factory):
    """A node and a validator. Each test starts its own recorders."""
    folder, kafka = (
        tmp_path_factory.mktemp("site"),
        Kafka(kafka_hosts, prefix=f"test-{uuid.uuid4().hex[:12]}"),
    )
    with (
        running_node(folder / "node", kafka) as node,
        Client(node.url) as client,
        StreamsProcess(folder / "v", kafka),
    ):
        yield SimpleNamespace(kafka=kafka, admin=Admin(kafka), node=node, client=client)


class Usage:
    """A bound topic, and the recordings that a test makes of it."""

    def __init__(self, site, partitions):
        self.site, self.name, self.made = site, f"usage_{uuid.uuid4().hex[:8]}", []
        create_topic(site.kafka, self.name, partitions)
        self.schema_id = site.client.register(f"{self.name}-value", usage_schema()).id
        site.client.apply_schema(f"{self.name}-value", self.name)

    def record(self, query, options="partitions = 2"):
        name = f"{self.name}_{len(self.made)}"
        self.site.client.sql(f"CREATE RECORDING {name} WITH ({options}) AS {query.format(self.name)}")
        self.made.append(name)
        with self.site.node.core.replica.read() as state:
            return RECORDINGS.get(state, name)

    def event(self, event_id, amount, hours=0, customer="acme", partition=0):
        used_at = NEW_YEAR + timedelta(hours=hours)
        row = {"event_id": event_id, "customer": customer, "amount": Decimal(amount), "used_at": used_at}
        return {"value": framed(self.schema_id, avro(usage_schema(), row)), "partition": partition}

    def send(self, *records):
        produce(self.site.kafka, self.name, records)

    def select(self, recording, columns="*"):
        rows = self.site.client.sql(f"SELECT {columns} FROM {recording}", wait_s=WAIT_S)
        return sorted(tuple(row.values()) for row in rows)

    def describe(self, recording, stale=False):
        return self.site.client.sql(f"DESCRIBE RECORDING {recording.name}", stale=stale, wait_s=WAIT_S)[0]


@pytest.fixture
def usage(site):
    made = Usage(site, partitions=2)
    yield made
    for name in reversed(made.made):
        site.client.sql(f"DROP RECORDING IF EXISTS {name}")


@contextmanager
def recorders(site, folder, count=1, **settings):
    with ExitStack() as running:
        workers = [
            StreamsProcess(folder / str(n), site.kafka, ["recording"], **settings) for n in range(count)
        ]
        for worker in workers:
            worker.start(wait=False)
            running.callback(lambda worker=worker: worker.child.kill())
        wait_until(lambda: all(worker.has_logged("The recorder is ready") for worker in workers))
        yield workers


class Traffic(threading.Thread):
    """Sends events until it is stopped. A fifth of them are sent again, later and to any partition."""

    def __init__(self, usage):
        super().__init__(daemon=True)
        self.usage, self.stopping = usage, threading.Event()
        self.totals, self.events, self.retries = Counter(), [], 0

    def run(self):
        rng = random.Random(1)
        while not self.stopping.wait(0.05):
            batch = []
            for _ in range(80):
                customer, hours, amount = (
                    f"c{rng.randrange(20)}",
                    rng.randrange(72),
                    Decimal(rng.randrange(10**6)) / 100,
                )
                self.events.append((f"e{len(self.events)}", amount, hours, customer))
                self.totals[customer, 1 + hours // 24] += amount
                batch.append(self.events[-1])
            batch += rng.sample(self.events, 20)
            self.retries += 20
            self.usage.send(*(self.usage.event(*each, rng.randrange(2)) for each in batch))


def test_totals_are_exact_through_a_kill_a_pause_and_the_loss_of_all_state(site, usage, tmp_path):
    """Known faults 23 and 26. Events never stop coming, and every window stays open."""
    query = "SELECT customer, date_trunc('day', used_at) AS day, sum(amount) AS total FROM {} GROUP BY ALL"
    invoices, traffic = usage.record(query, "dedupe = 'event_id'"), Traffic(usage)

    def starts(worker):
        return worker.child.log_tail(10_000).count("starts lanes")

    def await_progress():
        """Past all that has been sent so far, which takes every lane."""
        sent = len(traffic.events) + traffic.retries
        wait_until(lambda: (usage.describe(invoices, stale=True)["read"] or 0) > sent + 200, WAIT_S)

    with recorders(site, tmp_path, 2) as (first, second):
        traffic.start()
        try:
            wait_until(lambda: starts(first) and starts(second))
            await_progress()
            first.child.kill()
            first.start(wait=False)
            wait_until(lambda: starts(first))
            await_progress()

            os.kill(second.child.pid, signal.SIGSTOP)
            await_progress()
            before = starts(second)
            os.kill(second.child.pid, signal.SIGCONT)
            wait_until(lambda: starts(second) > before)
            await_progress()

            for worker in (first, second):
                worker.child.stop()
                shutil.rmtree(worker.settings.data_dir)
            for worker in (first, second):
                worker.start(wait=False)
            await_progress()
        finally:
            traffic.stopping.set()
            traffic.join()
        totals = usage.select(invoices.name, "customer, day(day), total")
        assert totals == sorted((*group, total) for group, total in traffic.totals.items())
        balance = usage.describe(invoices)
        expected = {
            "read": len(traffic.events) + traffic.retries,
            "counted": len(traffic.events),
            "duplicate": traffic.retries,
        }
        assert {fate: balance[fate] for fate in expected} == expected
        assert (balance["lag"], balance["trouble"]) == (0, None)


@pytest.fixture(scope="class")
def recorder(site, tmp_path_factory):
    with recorders(site, tmp_path_factory.mktemp("recorder"), metrics_port=free_port()) as [worker]:
        yield worker


def metrics_of(worker):
    return httpx.get(f"http://127.0.0.1:{worker.settings.metrics_port}/metrics", trust_env=False).text


class TestOneRecorder:
    def test_a_quiet_source_closes_its_last_window(self, usage, recorder):
        """Known faults 24 and 25."""
        usage.send(usage.event("a", "1.00"), usage.event("b", "2.00", hours=5))
        query = "SELECT sum(amount) AS total FROM TUMBLE({}, used_at, INTERVAL 1 HOUR) GROUP BY window_start"
        assert usage.select(usage.record("SELECT event_id FROM {}").name) == [("a",), ("b",)]
        hourly = usage.record(query, "grace = '1 minute', idle = '1 second'")
        wait_until(lambda: (usage.describe(hourly)["watermark"] or "") > "2021")
        usage.send(usage.event("c", "4.00", hours=5, partition=1))
        assert usage.select(hourly.name) == [(Decimal("1.00"),), (Decimal("2.00"),)]
        assert usage.select(f"{hourly.name}.late", "source_partition, fields::JSON ->> 'amount'") == [
            (1, "4.00")
        ]
        assert (
            f'schemalog_recording_records_total{{fate="late",recording="{hourly.name}"}} 1.0'
            in metrics_of(recorder)
        )

    def test_a_source_may_grow_and_change_its_scale(self, site, usage, recorder):
        """Known fault 27."""
        total = usage.record("SELECT sum(amount) FROM {}", "dedupe = 'event_id'")
        usage.send(usage.event("a", "1.25"))
        assert usage.select(total.name) == [(Decimal("1.25"),)]
        site.client.set_compatibility(f"{usage.name}-value", "NONE")
        coarser = site.client.register(f"{usage.name}-value", usage_schema(scale=1)).id
        site.admin.grow_topic(usage.name, 3)
        site.admin.await_topic(usage.name, 3)
        row = {"event_id": "b", "customer": "acme", "amount": Decimal("0.5"), "used_at": NEW_YEAR}
        usage.send({"value": framed(coarser, avro(usage_schema(scale=1), row)), "partition": 2})
        assert usage.select(total.name) == [(Decimal("1.75"),)]

    def test_a_recording_that_lost_its_state_says_so_and_holds_no_other_back(self, site, usage, recorder):
        broken, sound = usage.record("SELECT count(*) FROM {}"), usage.record("SELECT count(*) FROM {}")
        usage.send(usage.event("a", "1.00"))
        assert usage.select(broken.name) == [(1,)]
        changelog = state_topic(site.kafka, broken)
        delete_topic(site.kafka, changelog)
        wait_until(lambda: "does not exist" in (usage.describe(broken, stale=True)["trouble"] or ""))
        create_topic(site.kafka, changelog, 4)
        wait_until(lambda: "has lost state" in (usage.describe(broken, stale=True)["trouble"] or ""))
        usage.send(usage.event("b", "1.00"))
        assert usage.select(sound.name) == [(2,)]
        assert site.client.sql(f"SELECT * FROM {broken.name}", stale=True) == [{"count": 1}]
        assert f'schemalog_recording_stalled{{recording="{broken.name}"}} 1.0' in metrics_of(recorder)

        state = recorder.settings.data_dir / "recording" / "state" / broken.id
        assert state.is_dir()
        site.client.sql(f"DROP RECORDING {broken.name}")
        wait_until(lambda: not state.exists() and broken.name not in metrics_of(recorder))


def test_after_a_stop_parcels_are_purged_and_what_retention_took_is_counted(site, usage, tmp_path):
    count = usage.record("SELECT count(*) FROM {}", "partitions = 1")
    with recorders(site, tmp_path) as [worker]:
        usage.send(usage.event("a", "1.00"))
        assert usage.select(count.name) == [(1,)]
        worker.child.stop()
        assert site.admin.offsets(shuffle_topic(site.kafka, count), [0], "start")[0] > 0
        valid = count.source.topic
        usage.send(*[usage.event("b", "1.00")] * 3)
        wait_until(lambda: site.admin.offsets(valid, [0], "end")[0] == 6)  # with a marker after each batch
        site.admin.delete_records(valid, {0: 4})
        worker.start(wait=False)
        assert usage.select(count.name) == [(2,)]
        assert usage.describe(count)["lost"] == 2
