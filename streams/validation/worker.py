"""The validator's loop.

Only committed offsets say where a partition stands: after any failure its lane stops, and starts again from
them. A lane that has failed commits apart from the others until it succeeds, so it holds no other back.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, closing, suppress

from confluent_kafka import KafkaError

from registry.alerts.findings import CHECK_FAILED, Stall
from registry.bindings.entities import BINDINGS
from registry.bindings.positions import validator_group
from registry.errors import SchemalogError, Unavailable
from registry.kafka import Kafka
from registry.kafka.admin import Admin, Committed, explain
from registry.log.kafka import KafkaLog
from registry.log.replica import Replica
from registry.settings import Settings
from streams import metrics
from streams.runner import Partition
from streams.runner.membership import Membership
from streams.runner.reader import Reader, Run
from streams.runner.transactions import NotCommitted, Superseded, Transaction, Transactions
from streams.runner.workers import started, worker_id
from streams.validation.lanes import Lane, place
from streams.validation.reports import Reports
from streams.validation.routes import Route, Stalled
from streams.validation.sorting import TURN_S, Sorter

SURVEY_EVERY_S = 1.0
SURVEYED_A_SECOND = 100  # topics; a failure or a changed binding brings the next survey forward
RETRY_S = 0.5

logger = logging.getLogger("schemalog.validation")


def run(settings: Settings, stop: threading.Event) -> None:
    kafka = settings.cluster()
    assert kafka, "processors are started only with Kafka"
    folder = settings.data_dir.resolve() / "validation"
    log = KafkaLog(kafka)
    with closing(Replica(log, folder / "view", settings.skip_offset)) as replica:
        metrics.VIEWS["validation"] = replica
        if started(replica, stop):
            with closing(Worker(kafka, log.admin, replica, worker_id(folder))) as worker:
                worker.run(stop)


class Worker:
    def __init__(self, kafka: Kafka, admin: Admin, replica: Replica, worker_id: str) -> None:
        self._admin = admin
        self._replica = replica
        self._group = validator_group(kafka)
        self._routes: dict[str, Route] = {}
        self._lanes: dict[Partition, Lane] = {}
        self._revision = -1
        self._survey_at = 0.0
        self._reports = Reports(kafka, admin, replica)
        with ExitStack() as clients:
            self._membership = clients.enter_context(closing(Membership(kafka, self._group)))
            self._reader = clients.enter_context(closing(Reader(kafka, self._group)))
            self._transactions = clients.enter_context(
                closing(Transactions(kafka, admin, f"{self._group}.{worker_id}"))
            )
            self._clients = clients.pop_all()

    def run(self, stop: threading.Event) -> None:
        trouble, ready = None, False
        while not stop.is_set():
            try:
                self._prepare()
                if not ready:
                    logger.info(
                        'The validator is ready in group "%s"; bindings: %d', self._group, len(self._routes)
                    )
                    ready = True
                self._process(self._reader.read())
            except Unavailable as error:
                self._halt(self._lanes)  # a batch may have been read and not committed
                # A client that saw a broker shut down can go on waiting for it after it is back.
                self._reader.renew()
                self._transactions.close()
                if trouble is None:
                    logger.warning("The validator waits. %s", error)
                trouble = error
                stop.wait(RETRY_S)
            else:
                if trouble:
                    logger.info("The validator goes on")
                trouble = None

    def close(self) -> None:
        self._clients.close()

    def _prepare(self) -> None:
        taken = self._membership.poll()
        self._halt(taken)
        self._lanes = {
            where: (where not in taken and self._lanes.get(where)) or Lane()
            for where in self._membership.owned
        }
        self._transactions.settle()
        self._reports.ensure_topic()
        self._follow_bindings()
        self._start_lanes()
        self._send_reports()

    def _follow_bindings(self) -> None:
        with self._replica.read() as state:
            revision = self._replica.head.revision
            bindings = list(BINDINGS.scan(state)) if revision != self._revision else None
        if bindings is not None:
            routes = {}
            for binding in bindings:
                route = self._routes.get(binding.topic)
                if route is None or route.binding.id != binding.id:
                    route, self._survey_at = Route(binding, self._replica, self._admin), 0.0
                    self._reports.recovered(binding.topic)
                elif route.binding != binding:
                    route.rebind(binding)
                    self._survey_at = 0.0
                routes[binding.topic] = route
            if routes.keys() != self._routes.keys():
                self._survey_at = 0.0
            self._routes, self._revision = routes, revision
        if time.monotonic() >= self._survey_at:
            self._survey()

    def _survey(self) -> None:
        survey = self._admin.topics({name for route in self._routes.values() for name in route.topics})
        for topic, route in self._routes.items():
            before = route.obstacle
            if news := route.see(survey):
                self._reports.notice(route.binding, news)
            if route.obstacle:
                self._reports.stalled(route.binding, route.obstacle)
            elif before:
                self._reports.recovered(topic)
                self._lanes |= {where: Lane() for where in self._lanes if where[0] == topic}
        self._survey_at = time.monotonic() + max(SURVEY_EVERY_S, len(survey) / SURVEYED_A_SECOND)
        failing = {topic for (topic, _), lane in self._lanes.items() if lane.failures > 1}
        metrics.show_bindings(self._routes, failing | {t for t, it in self._routes.items() if it.obstacle})
        self._halt(
            [
                w
                for w, lane in self._lanes.items()
                if lane.position and lane.position.metadata != self._mark(w)
            ]
        )
        self._membership.want([topic for topic, route in self._routes.items() if route.source])

    def _mark(self, where: Partition) -> str | None:
        route = self._routes.get(where[0])
        return route.mark if route and route.source and where[1] < route.source.partitions else None

    def _start_lanes(self) -> None:
        now = time.monotonic()
        due = [
            w
            for w, lane in self._lanes.items()
            if not lane.position and lane.retry_at <= now and self._mark(w)
        ]
        if not due:
            return
        for where in due:
            self._lanes[where].retry_at = now + RETRY_S
        try:
            committed = self._reader.committed(due)
        except Unavailable as error:  # the last owner's transaction is still open
            logger.debug("Partitions %s wait for their positions. %s", due, error)
            for where in due:
                self._lanes[where].retry_at = time.monotonic() + RETRY_S
            return
        starts, moved = {}, Transaction()
        for where, found in committed.items():
            route = self._routes[where[0]]
            try:
                route.sinks()
                offset, loss = place(self._admin, route, where[1], found, self._lanes[where].out_of_range)
            except SchemalogError as error:
                self._fail([where], "cannot_start", error)
                continue
            starts[where] = Committed(offset, route.mark or "")
            if starts[where] != found:
                moved.offsets[where] = starts[where]
            if loss:
                moved.add(self._reports.loss(route.binding, loss))
        if moved.offsets and not self._commit(moved):
            starts = {where: start for where, start in starts.items() if where not in moved.offsets}
        self._reader.start({where: start.offset for where, start in starts.items()})
        for where, start in starts.items():
            self._lanes[where].position, self._lanes[where].out_of_range = start, False

    def _send_reports(self) -> None:
        if transaction := self._reports.unsent():
            # Any position will do to carry the generation.
            held = next(((w, lane.position) for w, lane in self._lanes.items() if lane.position), None)
            transaction.offsets = dict([held] if held else [])
            with suppress(NotCommitted):
                self._transactions.commit(transaction, self._membership.generation)
                self._reports.sent()

    def _process(self, runs: Mapping[Partition, Run]) -> None:
        # After the fetch: whatever was registered or applied before these records were sent is then known.
        stale = self._catch_up() if any(run.records for run in runs.values()) else None
        self._follow_bindings()
        shares: defaultdict[tuple[str, bool], dict[Partition, Run]] = defaultdict(dict)
        for where, run in runs.items():
            if (lane := self._lanes[where]).position and run.next_offset > lane.position.offset:
                shares[where[0], lane.failures > 0][where] = run
        together: list[tuple[str, Sorter]] = []
        apart = []
        for (topic, has_failed), share in shares.items():
            if sorter := self._sort(self._routes[topic], share, stale):
                if has_failed:
                    apart.append([(topic, sorter)])
                else:
                    together.append((topic, sorter))
        for sorters in filter(None, [together, *apart]):
            self._commit_sorted(sorters)
        for where, run in runs.items():
            if self._lanes[where].position:
                self._after_read(where, run.error)

    def _catch_up(self) -> Unavailable | None:
        if self._replica.follower.trouble:
            return self._replica.behind()
        try:
            self._replica.catch_up()
        except Unavailable as error:
            return error
        return None

    def _sort(self, route: Route, share: Mapping[Partition, Run], stale: Unavailable | None) -> Sorter | None:
        def sort() -> Sorter:
            sorter = route.sorter()
            for where, run in share.items():
                left = run.records[route.sort(sorter, where[1], run.records) :]
                next_offset = (left[0].offset() or 0) if left else run.next_offset
                sorter.transaction.offsets[where] = Committed(next_offset, route.mark or "")
            return sorter

        try:
            sorter = sort()
            if sorter.met_size_limit and route.reread_settings():
                sorter = sort()
            if stale and sorter.checked and (sorter.causes.count or not route.binding.outputs):
                raise Stalled(
                    "log_unreachable", f"No record is refused while the log is out of reach. {stale}"
                )
        except Exception as error:
            if not isinstance(error, SchemalogError):
                logger.exception('Checking topic "%s" failed', route.binding.topic)
            self._fail(share, CHECK_FAILED, error)
            return None
        for notice in route.take_notices():
            self._reports.notice(route.binding, notice)
        if sorter.causes.count:
            sorter.transaction.add(self._reports.refusals(route.binding, sorter))
        if route.drift and not stale:
            batch = {partition: run.records for (_, partition), run in share.items()}
            if sightings := route.drift.look(batch, [cause.sample for cause in sorter.causes.grouped()]):
                sorter.transaction.add(self._reports.drift(route.binding, sightings))
        return sorter

    def _commit_sorted(self, sorters: Collection[tuple[str, Sorter]]) -> None:
        transaction = Transaction()
        for _, sorter in sorters:
            transaction.add(sorter.transaction)
        if self._commit(transaction):
            for where, position in transaction.offsets.items():
                self._lanes[where].position = position
            for topic, sorter in sorters:
                metrics.count_records(topic, sorter.checked, sorter.causes.count)
                self._reports.committed(self._routes[topic].binding, sorter)
                if sorter.ran_out_of_time:
                    self._give_way(sorter.transaction.offsets)

    def _give_way(self, partitions: Collection[Partition]) -> None:
        """They are read again from where they stopped, once any other binding has had as long a turn."""
        self._halt(partitions)
        for where in partitions:
            self._lanes[where].retry_at = time.monotonic() + TURN_S * (len(self._routes) > 1)

    def _commit(self, transaction: Transaction) -> bool:
        try:
            self._transactions.commit(transaction, self._membership.generation)
        except Superseded as error:
            logger.debug("A batch is read again. %s", error)
            self._halt(transaction.offsets)
        except NotCommitted as error:
            self._reports.doubt_topic()
            self._fail(transaction.offsets, "write_failed", error)
        else:
            return True
        return False

    def _after_read(self, where: Partition, error: KafkaError | None) -> None:
        lane, topic = self._lanes[where], where[0]
        if error is not None:
            lane.out_of_range = error.code() in (
                KafkaError._AUTO_OFFSET_RESET,
                KafkaError.OFFSET_OUT_OF_RANGE,
            )
            self._fail([where], "read_failed", explain(error, f'read partition {where[1]} of "{topic}"'))
        elif lane.failures:
            lane.failures = 0
            if not any(other.failures for (its, _), other in self._lanes.items() if its == topic):
                self._reports.recovered(topic)

    def _fail(self, partitions: Collection[Partition], kind: str, error: Exception) -> None:
        """A first failure may be another binding's, or a passing one. One that comes again is a stall."""
        logger.debug("Partitions %s are tried again. %s", list(partitions), error)
        self._halt(partitions)
        self._survey_at = 0.0
        stall: Stall = (
            error if isinstance(error, Stalled) else Stalled(kind, str(error) or repr(error))
        ).stall
        for where in partitions:
            lane, route = self._lanes[where], self._routes[where[0]]
            lane.fail()
            route.forget_settings()
            if lane.failures > 1:
                self._reports.stalled(route.binding, stall)

    def _halt(self, partitions: Iterable[Partition]) -> None:
        halted = [where for where in partitions if where in self._lanes]
        self._reader.stop(halted)
        for where in halted:
            self._lanes[where].position = None
