"""A lane that this worker owns: its state brought up to the changelog's end, and then its steps."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import msgspec
from confluent_kafka import Message

from registry.clock import now_ms
from registry.headers import UNREADABLE, headers_of
from registry.recordings.topics import TOMBSTONE_LIFE_MS
from streams.recording.deduping import Deduping
from streams.recording.flow import Flow
from streams.recording.lanes import PLACE, Effects, Place
from streams.recording.merging import Merging
from streams.recording.reading import Batch, Reading
from streams.recording.sources import Drain, SourceReader
from streams.recording.store import LaneStore, Store
from streams.runner import Partition

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 15.0
SLOW_TICK_MS = 10_000
FIRST_SWELL = 16.0
MEASURED_BYTES = 8 * 1024  # of input; a smaller step shows only what every step costs

_CHECKPOINT = b"checkpoint"  # this worker's own; it is in no changelog


class Checkpoint(msgspec.Struct, frozen=True):
    """The store has all of the changelog before `offset`. It may have more, which is harmless to replay."""

    topic_id: str
    offset: int
    time_ms: int


@dataclass
class Failures:
    count: int = 0
    retry_at: float = 0.0

    def add(self) -> None:
        self.retry_at = time.monotonic() + min(FIRST_RETRY_S * 2 ** min(self.count, 10), LAST_RETRY_S)
        self.count += 1


class Lane:
    """Thrown away after any failure: only the changelog says what came of a transaction."""

    def __init__(self, flow: Flow, store: Store, number: int, where: Partition) -> None:
        self.number = number
        self.where = where
        self.store: LaneStore = store.lane(number)
        self.place = Place()
        self.restore_to: int | None = None  # the changelog's end, until it is reached
        self.lost = 0  # offsets that are passed over, and not yet counted
        self.drain = Drain()
        self.has_stepped = False
        self.swell = FIRST_SWELL  # the size of a step's effects, for each byte of its input
        self._flow = flow
        self._stage: Reading | Deduping | Merging
        if number >= flow.first_reading_lane:
            self._stage = Reading(flow, where[1], self.store)
        else:
            self._stage = (Deduping if number >= flow.partitions else Merging)(flow, number, self.store)

    @property
    def reads_source(self) -> bool:
        return isinstance(self._stage, Reading)

    def begin_restoring(self, changelog_id: str, end: int) -> int:
        """Returns the offset to read from. A copy that may have missed a tombstone is not kept."""
        stored = self.store.get(_CHECKPOINT)
        kept = msgspec.json.decode(stored, type=Checkpoint) if stored else None
        if (
            not kept
            or kept.topic_id != changelog_id
            or kept.offset > end
            or now_ms() - kept.time_ms > TOMBSTONE_LIFE_MS // 2
        ):
            self.store.clear()
            kept = Checkpoint(changelog_id, 0, now_ms())
        self.restore_to, self._restored = end, kept
        return kept.offset

    def restore(self, records: Sequence[Message], next_offset: int) -> bool:
        """Returns whether the end is reached."""
        assert self.restore_to is not None, "the lane is being restored"
        is_done, kept = next_offset >= self.restore_to, self._restored
        checkpoint = Checkpoint(kept.topic_id, next_offset, now_ms() if is_done else kept.time_ms)
        changes = {record.key() or b"": record.value() for record in records}
        self.store.write(changes | {_CHECKPOINT: msgspec.json.encode(checkpoint)})
        if is_done:
            self.restore_to, self.place = None, self._stored_place()
            self.drain = Drain(self.place.mark.drained_ms if self.place.mark else None)
        return is_done

    def wants_tick(self) -> bool:
        """Whether the lanes after it should hear that time has passed, although no record has come."""
        mark, drain, options = self.place.mark, self.drain, self._flow.options
        drain.reached(self.place.offset)
        if not (self.has_stepped and mark) or drain.drained_ms in (None, mark.drained_ms):
            return False
        soonest_ms = options.horizon_ms if options.grace_ms is None else options.idle_ms
        if mark.drained_ms is None or (options.grace_ms is not None and mark.watermark_ms != mark.drained_ms):
            return True
        return (drain.drained_ms or 0) - mark.drained_ms >= min(soonest_ms, SLOW_TICK_MS)

    def step(
        self, records: Sequence[Message], next_offset: int, reader: SourceReader, partitions: int
    ) -> Effects:
        place = msgspec.structs.replace(self.place, offset=next_offset, heard=dict(self.place.heard))
        values: list[Any] = list(map(methodcaller("value"), records))
        if isinstance(self._stage, Reading):
            batch = self._batch(records, values, next_offset, partitions)
            effects = self._stage.step(place, batch, reader.current(), now_ms())
        else:
            effects = self._stage.step(place, values, now_ms())
        effects.state[PLACE] = msgspec.json.encode(place)
        if (size := sum(map(len, filter(None, values)))) >= MEASURED_BYTES:
            self.swell = max(1.0, effects.size / size)
        return effects

    def committed(self, effects: Effects, checkpoint: Checkpoint | None) -> None:
        own = {_CHECKPOINT: msgspec.json.encode(checkpoint)} if checkpoint else {}
        self.store.write(effects.state | own)
        self.place, self.lost, self.has_stepped = effects.place, 0, True

    def _batch(
        self, records: Sequence[Message], values: list[Any], next_offset: int, partitions: int
    ) -> Batch:
        drain, compacted = self.drain, self._flow.recording.source.compacted
        if records:
            drain.last_record_ms = now_ms()
        drain.reached(next_offset)
        headers = [None if each is UNREADABLE else each for each in map(headers_of, records)]
        return Batch(
            offsets=list(map(methodcaller("offset"), records)),
            keys=list(map(methodcaller("key"), records)) if compacted else (),
            values=values,
            headers=headers if any(headers) else None,
            next_offset=next_offset,
            source_partitions=partitions,
            drained_ms=drain.drained_ms,
            is_quiet=drain.quiet_ms >= self._flow.options.idle_ms,
            lost=self.lost,
        )

    def _stored_place(self) -> Place:
        stored = self.store.get(PLACE)
        return msgspec.json.decode(stored, type=Place) if stored else Place()
