"""Lets one row of each event id through. An id is noted in the commit that passes its row on."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from registry.recordings.progress import Counts
from registry.sql.plan import EVENT_ID
from streams.recording.cells import Cell, dumps, from_rows, loads, to_rows
from streams.recording.flow import IDENTITY, TRACE, Flow, events_in
from streams.recording.lanes import Effects, Place, least, unpack
from streams.recording.store import LaneStore

_SEEN = b"i"  # by id. Of a table, the value names the row that is counted.
_SINCE = b"t"  # by time: the ids that were first seen then
_CANDIDATE = b"r"  # by id and row: every live row of a table

_LIST_BYTES = 256 * 1024
_MIN_FORGOTTEN = 20_000  # in a step, if so many are due


class Deduping:
    def __init__(self, flow: Flow, lane: int, store: LaneStore) -> None:
        self._flow = flow
        self._lane = lane
        self._store = store
        self._swept = _SINCE  # spares the scan a walk over what it has deleted

    def step(self, place: Place, parcels: Iterable[bytes], now_ms: int) -> Effects:
        effects = Effects(place)
        changes, counts = unpack(parcels, place)
        place.mark = least(list(place.heard.values()))
        if self._flow.recording.source.compacted:
            if changes is not None:
                changes, settled = self._one_live_row(changes, effects)
                counts += settled
        else:
            arrived = events_in(changes)
            if changes is not None:
                changes = self._first_seen(changes, now_ms, effects)
                counts += Counts(duplicate=arrived - events_in(changes))
            self._forget(_MIN_FORGOTTEN + 2 * arrived, effects)
        self._flow.onward(self._lane, changes, counts, effects)
        return effects

    def _first_seen(self, changes: pa.Table, now_ms: int, effects: Effects) -> pa.Table:
        ids = changes[EVENT_ID].to_pylist()
        keys = [_SEEN + each.encode() for each in ids]
        lists: list[list[str]] = [[]]
        fresh, size = [], 0
        for at, (key, seen) in enumerate(zip(keys, self._store.get_all(keys), strict=True)):
            if seen is None and key not in effects.state:
                effects.state[key] = b"1"
                fresh.append(at)
                if (size := size + len(key)) > _LIST_BYTES:
                    lists.append([])
                    size = len(key)
                lists[-1].append(ids[at])
        for number, listed in enumerate(lists if fresh else ()):
            key = b"%s%016d/%d/%d" % (_SINCE, now_ms, effects.place.offset, number)
            effects.state[key] = dumps(listed)
        return changes.take(pa.array(fresh, pa.int64()))

    def _forget(self, most: int, effects: Effects) -> None:
        """Only once all that was written within an id's horizon has come by, however long that takes."""
        mark = effects.place.mark
        if mark is None or mark.drained_ms is None:
            return
        due = b"%s%016d" % (_SINCE, max(0, mark.drained_ms - self._flow.options.horizon_ms))
        for key, listed in self._store.scan(self._swept, max(due, self._swept)):
            ids = loads(listed)
            effects.state |= dict.fromkeys([key, *(_SEEN + each.encode() for each in ids)])
            self._swept = key
            if (most := most - len(ids)) <= 0:
                return

    def _one_live_row(self, changes: pa.Table, effects: Effects) -> tuple[pa.Table, Counts]:
        """Of a table's rows with one id, one is counted. When it goes, another takes its place."""
        names = changes.column_names
        id_at, row_at, width = names.index(EVENT_ID), names.index(IDENTITY), len(names) - len(TRACE)
        by_id: dict[str, list[Sequence[Cell]]] = {}
        for row in to_rows(changes, names):
            by_id.setdefault(row[id_at], []).append(row)
        passed: list[Any] = []
        duplicates = counted = 0
        keys = [_SEEN + each.encode() for each in by_id]
        for key, held, (event_id, rows) in zip(keys, self._store.get_all(keys), by_id.items(), strict=True):
            prefix = _CANDIDATE + dumps(event_id)
            touched = {prefix + row[row_at].encode(): row[:width] if row[width] > 0 else None for row in rows}
            holder = held if held and (held not in touched or touched[held]) else self._heir(prefix, touched)
            effects.state |= {name: cells and dumps(cells) for name, cells in touched.items()}
            beaten = sum(
                row[width + 1] for row in rows if row[width] > 0 and prefix + row[row_at].encode() != holder
            )
            events = sum(row[width + 1] for row in rows) - beaten
            duplicates += beaten
            if holder == held and held not in touched:
                counted += events
                continue
            effects.state[key], position = holder, rows[-1][width + 2 :]
            if held:
                passed.append([*loads(self._store.get(held) or b""), -1, 0 if holder else events, *position])
            if holder:
                passed.append(
                    [*(touched.get(holder) or loads(self._store.get(holder) or b"")), 1, events, *position]
                )
        return from_rows(passed, changes.schema), Counts(counted=counted, duplicate=duplicates)

    def _heir(self, prefix: bytes, touched: dict[bytes, Any]) -> bytes | None:
        stored = (key for key, _ in self._store.under(prefix) if key not in touched)
        return next(stored, None) or next((key for key, cells in touched.items() if cells), None)
