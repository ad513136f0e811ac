"""Which dead letters are still the last word on their key, in a source that is compacted.

A letter counts only once its original has been seen in the source, with no later record of its key. So a
newer value or deletion is never missed: if compaction has removed that, it removed the original first.
"""

import time
from collections.abc import Sequence

from pydantic import Field

from registry import clock
from registry.kafka.reading import Record, TopicReader
from registry.repair.errors import CannotReplay
from registry.repair.ledger import BLOCK
from registry.repair.letters import Letter
from registry.views.table import Model

MAX_SETBACKS = 20


class Search(Model):
    """How far the source was read for one batch of letters. It travels in the cursor between steps."""

    source_id: str
    started_ms: int
    next_offsets: dict[int, int] = Field(default_factory=dict)
    latest: str = Field("0", pattern="^[0-9a-f]+$")  # a bit for each offset of the batch's block
    unread: int | None = None  # the least that any step has left
    setbacks: int = 0


class Latest:
    def __init__(
        self, reader: TopicReader, topic: str, letters: Sequence[Letter], search: Search, tombstones_ms: int
    ) -> None:
        """`tombstones_ms` is how long the source keeps a deletion."""
        self._reader = reader
        self._topic = topic
        self._letters = letters
        self._search = search
        self._tombstones_ms = tombstones_ms
        self._originals = {_place(each.original): each.original for each in letters}
        bits = int(search.latest, 16)
        self._holders = {  # by partition and key, the offset of the original that is its last record
            _slot(each.original): each.original.offset
            for each in letters
            if bits >> each.position.offset % BLOCK & 1
        }
        firsts = dict(sorted(self._originals, reverse=True))
        self._next_offsets = {each: search.next_offsets.get(each, first) for each, first in firsts.items()}
        self._starts: dict[int, int] = {}
        self._unread = 0

    def holds(self, letter: Letter) -> bool:
        return self._holders.get(_slot(letter.original)) == letter.original.offset

    def has_expired(self, letter: Letter) -> bool:
        return letter.original.offset < self._starts.get(letter.original.partition, 0)

    def read_on(self, for_s: float) -> bool:
        """Returns whether it came to where the source ended when it was called."""
        deadline, spans = time.monotonic() + for_s, self._reader.spans(self._topic)
        unread = {
            each: range(at, spans[each].stop) for each, at in self._next_offsets.items() if each in spans
        }
        for record in self._reader.between(self._topic, unread):
            if self._is_original(record):
                self._holders[_slot(record)] = record.offset
            else:
                self._holders.pop(_slot(record), None)
            self._next_offsets[record.partition] = record.offset + 1
            if time.monotonic() > deadline:
                self._unread = sum(len(range(self._next_offsets[n], its.stop)) for n, its in unread.items())
                return False
        self._next_offsets |= {each: span.stop for each, span in unread.items() if span}
        self._unread = 0
        self._drop_vanished(for_s)
        return True

    def paused(self) -> Search:
        """Raises if reading has stopped gaining on the source's producers."""
        before = self._search
        gained = before.unread is None or self._unread < before.unread
        if not gained and before.setbacks >= MAX_SETBACKS:
            raise CannotReplay(
                f'Topic "{self._topic}" is compacted, and changes faster than it can be searched for newer '
                "records of the same keys.",
                "Replay again when it is quieter.",
            )
        bits = sum(1 << each.position.offset % BLOCK for each in self._letters if self.holds(each))
        return Search(
            source_id=before.source_id,
            started_ms=before.started_ms,
            next_offsets=self._next_offsets,
            latest=f"{bits:x}",
            unread=self._unread if gained else before.unread,
            setbacks=0 if gained else before.setbacks + 1,
        )

    def _drop_vanished(self, for_s: float) -> None:
        """Retention or compaction may have taken an original, and then what followed it, ahead of reading."""
        self._starts = {each: span.start for each, span in self._reader.spans(self._topic).items()}
        held = {(slot[0], at) for slot, at in self._holders.items() if at >= self._starts.get(slot[0], 0)}
        if held and clock.now_ms() - self._search.started_ms >= self._tombstones_ms:
            held = self._still_there(held, time.monotonic() + for_s)
        self._holders = {slot: at for slot, at in self._holders.items() if (slot[0], at) in held}

    def _still_there(self, places: set[tuple[int, int]], deadline: float) -> set[tuple[int, int]]:
        firsts, lasts = dict(sorted(places, reverse=True)), dict(sorted(places))
        found = set()
        for record in self._reader.between(self._topic, {n: range(firsts[n], lasts[n] + 1) for n in firsts}):
            if _place(record) in places:
                found.add(_place(record))
            if time.monotonic() > deadline:
                raise CannotReplay(
                    f'Topic "{self._topic}" forgets a deletion after {self._tombstones_ms:,} ms, and '
                    "searching it for newer records takes longer.",
                    "Raise its delete.retention.ms, and replay again.",
                )
        return found

    def _is_original(self, record: Record) -> bool:
        original = self._originals.get(_place(record))
        return original is not None and (original.key, original.value) == (record.key, record.value)


def _place(record: Record) -> tuple[int, int]:
    return record.partition, record.offset


def _slot(record: Record) -> tuple[int, bytes | None]:
    return record.partition, record.key
