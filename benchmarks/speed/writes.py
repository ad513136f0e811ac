"""New schemas from many clients and from one, and reads meanwhile, beside Karapace."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import NamedTuple

from benchmarks.speed.asking import Ask, Server
from benchmarks.speed.measure import A_SECOND, WALL_MS, Comparison
from benchmarks.speed.registries import NodeProcess, Registries, fill
from benchmarks.speed.stock import SMALL, new_schema, stocked

CLIENTS = 32
CROWD_S = 3.0
ALONE_S = 1.0
READ_PAUSE_S = 0.005
CHECKED = 50


class _Exchange(NamedTuple):
    ask: Ask
    reply: bytes
    took_s: float


class _Round(NamedTuple):
    rate: float
    read_p99_s: float
    alone_rate: float
    alone_s: float
    quiet_read_p99_s: float


def compare_writes(registries: Registries, rounds: int) -> list[Comparison]:
    karapace = registries.karapace and registries.karapace.server
    with NodeProcess(registries.settings()) as node:
        fill(node.server, SMALL)
        sides = [node.server, *([karapace] if karapace else [])]
        ours, *theirs = zip(*([_round(side) for side in sides] for _ in range(rounds)), strict=True)
    rate, p99_s, alone_rate, alone_s, quiet_p99_s = zip(*ours, strict=True)
    many, meanwhile = f"new schemas, {CLIENTS} clients", "read p99 meanwhile"
    comparisons = [
        Comparison(many, rate, alone_rate, "one client", A_SECOND),
        Comparison(meanwhile, p99_s, quiet_p99_s, "no writes", WALL_MS),
    ]
    for its in theirs:
        comparisons += [
            Comparison(many, rate, [each.rate for each in its], "Karapace", A_SECOND),
            Comparison(meanwhile, p99_s, [each.read_p99_s for each in its], "Karapace", WALL_MS),
            Comparison(
                "a new schema, one client", alone_s, [each.alone_s for each in its], "Karapace", WALL_MS
            ),
        ]
    return comparisons


def _round(server: Server) -> _Round:
    numbers = count(0, 7)

    def read() -> Ask:
        time.sleep(READ_PAUSE_S)
        return stocked(next(numbers) % SMALL).by_id()

    began_s = time.monotonic()
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        writers = [pool.submit(_keep_asking, server, new_schema, began_s + CROWD_S) for _ in range(CLIENTS)]
        reader = pool.submit(_keep_asking, server, read, began_s + CROWD_S)
        writes = [exchange for writer in writers for exchange in writer.result()]
        rate = len(writes) / (time.monotonic() - began_s)
    reads = reader.result()
    alone = _keep_asking(server, new_schema, time.monotonic() + ALONE_S)
    quiet = _keep_asking(server, read, time.monotonic() + ALONE_S)
    for each in (*reads, *quiet):
        each.ask.check(each.reply)
    _check_stored(server, [*writes, *alone])
    alone_s = [each.took_s for each in alone]
    return _Round(
        rate, _p99_s(reads), 1 / statistics.fmean(alone_s), statistics.median(alone_s), _p99_s(quiet)
    )


def _keep_asking(server: Server, next_ask: Callable[[], Ask], until_s: float) -> list[_Exchange]:
    exchanges = []
    with server.connect() as connection:
        while time.monotonic() < until_s:
            ask, began_s = next_ask(), time.monotonic()
            exchanges.append(_Exchange(ask, server.send(connection, ask), time.monotonic() - began_s))
    return exchanges


def _check_stored(server: Server, writes: list[_Exchange]) -> None:
    posted = {json.loads(each.reply)["id"]: json.loads(each.ask.body or b"")["schema"] for each in writes}
    if len(posted) != len(writes):
        raise AssertionError("Two new schemas were given one id.")
    some = list(posted)[:: max(1, len(posted) // CHECKED)]
    server.cpu_for_each_s([Ask(f"/schemas/ids/{it}", {"schema": json.loads(posted[it])}) for it in some])


def _p99_s(exchanges: list[_Exchange]) -> float:
    return sorted(each.took_s for each in exchanges)[int(0.99 * len(exchanges))]
