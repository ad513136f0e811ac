"""Which letters are their key's last record, while the source changes between steps. No broker is needed."""

import time

import pytest

from registry.kafka.reading import Record
from registry.repair.errors import CannotReplay
from registry.repair.latest import MAX_SETBACKS, Latest, Search
from registry.repair.letters import Letter, Position

ORIGINAL = Record(0, 0, 1, b"k", b"old", [])
LETTER = Letter(Position(0, 3), "t", ORIGINAL, None, 1, None)
HOUR_MS = 3_600_000


class Source:
    """One partition. A list has what it holds, with None where compaction has removed a record."""

    def __init__(self, held, start=0):
        self.held, self.start = held, start

    def spans(self, topic):
        return {0: range(self.start, len(self.held))}

    def between(self, topic, spans):
        for offset in spans[0]:
            if offset >= self.start and self.held[offset]:
                yield Record(0, offset, 1, *self.held[offset], [])


def new_search():
    return Search(source_id="id", started_ms=int(time.time() * 1000))


OLD, OTHER, NEWER, DELETED = (b"k", b"old"), (b"j", b"x"), (b"k", b"new"), (b"k", None)
CASES = {
    "untouched": (Source([OLD, OTHER, OTHER]), HOUR_MS, True),
    "untouched, and read again": (Source([OLD, OTHER, OTHER]), 0, True),
    "given a newer value": (Source([OLD, OTHER, NEWER]), HOUR_MS, False),
    "given the same value again": (Source([OLD, OTHER, OLD]), HOUR_MS, False),
    "deleted": (Source([OLD, OTHER, DELETED]), HOUR_MS, False),
    "deleted, and the deletion forgotten": (Source([None, OTHER, None]), 0, False),
    "expired, with whatever followed": (Source([OLD, OTHER, DELETED, OTHER], start=3), HOUR_MS, False),
}


@pytest.mark.parametrize(("later", "tombstones_ms", "holds"), CASES.values(), ids=CASES)
def test_a_paused_search_sees_what_became_of_the_key(later, tombstones_ms, holds):
    first = Latest(Source([OLD, OTHER]), "t", [LETTER], new_search(), tombstones_ms)
    assert not first.read_on(-1) and first.holds(LETTER)
    second = Latest(later, "t", [LETTER], Search.model_validate_json(first.paused().encode()), tombstones_ms)
    assert (second.read_on(60), second.holds(LETTER)) == (True, holds)


def test_another_record_at_the_same_offset_is_not_the_original():
    latest = Latest(Source([NEWER]), "t", [LETTER], new_search(), HOUR_MS)
    assert (latest.read_on(60), latest.holds(LETTER)) == (True, False)


def test_a_search_that_never_gains_on_the_producers_gives_up():
    source, search = Source([OLD]), new_search()
    with pytest.raises(CannotReplay, match="changes faster"):
        for _ in range(MAX_SETBACKS + 2):
            source.held += [OTHER, OTHER]
            latest = Latest(source, "t", [LETTER], search, HOUR_MS)
            latest.read_on(-1)
            search = latest.paused()
