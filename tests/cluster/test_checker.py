"""Each rule of the checker: a history that breaks it, and the nearest one that does not."""

from dataclasses import replace

import pytest

from benchmarks.faults.checker import RULES, check, commit_times_s, outage_s
from benchmarks.faults.history import FinalView, Held, History, Read, Write

LOST, ID, VERSION, RETRY, MISS, EQUAL, SOUND = RULES


def register(request_id, at, schema="A", schema_id=1, subject="s", version=1):
    return Write(request_id, "register", subject, at, at + 1, "acknowledged", schema, schema_id, (version,))


def delete(request_id, at, kind="soft", verdict="acknowledged"):
    return Write(request_id, f"{kind} delete", "s", at, at + 1, verdict, versions=(1,))


def read(at, schema):
    return Read("node", ".", 1, at, at + 1, schema)


def history(writes, held, reads=(), committed=None, **others):
    committed = committed or [write.request_id for write in writes if write.verdict == "acknowledged"]
    view = FinalView("node", "digest", tuple(dict.fromkeys(committed)), tuple(held))
    return History(writes, list(reads), [view, replace(view, **others)])


A, HELD = register("a", 0), Held("s", 1, 1, "A", False)
HIDDEN = replace(HELD, deleted=True)
ERASED = [A, delete("soft", 2), delete("permanent", 4, "permanent")]
B_HELD = Held("s", 1, 2, "B", False)

CASES = {
    "a registration that is kept": (history([A], [HELD], [read(2, "A")]), []),
    "a registration that is gone": (history([A], []), [LOST]),
    "a registration that one view lacks": (history([A], [HELD], versions=()), [LOST]),
    "a registration that nobody deleted is hidden": (history([A], [HIDDEN]), [LOST]),
    "a registration that was deleted": (history([A, delete("d", 2)], [HIDDEN]), []),
    "an unanswered delete that landed": (
        history([A, delete("d", -5, verdict="unknown")], [HIDDEN], committed=["a", "d"]),
        [],
    ),
    "an unanswered delete that did not land": (history([A, delete("d", 2, verdict="unknown")], []), [LOST]),
    "a delete that came before excuses nothing": (history([delete("d", -5), A], []), [LOST]),
    "a delete that was undone": (history([A, delete("d", 2)], [HELD]), [LOST]),
    "a delete with no commit": (history([delete("d", 2)], [], committed=["other"]), [LOST]),
    "a permanent delete that left the version": (history(ERASED, [HIDDEN]), [LOST]),
    "an id for two schemas": (
        history([A, register("b", 2, "B", subject="t")], [HELD, Held("t", 1, 1, "B", False)]),
        [ID],
    ),
    "an id in two contexts": (
        history([A, register("b", 2, "B", subject=":.c:s")], [HELD, Held(":.c:s", 1, 1, "B", False)]),
        [],
    ),
    "an id given again after its permanent delete": (
        history([*ERASED, register("b", 6, "B")], [Held("s", 1, 1, "B", False)]),
        [ID],
    ),
    "an id read as another schema": (history([A], [HELD], [read(2, "B")]), [ID]),
    "a version given again after a soft delete": (
        history([A, delete("d", 2), register("b", 4, "B", 2)], [B_HELD]),
        [VERSION],
    ),
    "a version given again after a permanent delete": (
        history([*ERASED, register("b", 6, "B", 2)], [B_HELD]),
        [],
    ),
    "a version given again before its permanent delete": (
        history([register("a", -9), register("b", -5, "B", 2), *ERASED[1:]], []),
        [VERSION],
    ),
    "a request with two commits": (history([A], [HELD], request_ids=("a", "a")), [RETRY]),
    "a retry with the first answer": (history([A, delete("d", 2), delete("d", 4)], [HIDDEN]), []),
    "a retry that is refused": (
        history([A, delete("d", 2), delete("d", 4, verdict="refused")], [HIDDEN]),
        [RETRY],
    ),
    "a 404 after the acknowledgement": (history([A], [HELD], [read(2, None)]), [MISS]),
    "a 404 before the acknowledgement": (history([A], [HELD], [read(0.5, None)]), []),
    "a 404 after a permanent delete": (history(ERASED, [], [read(6, None)]), []),
    "a 404 before a permanent delete": (history(ERASED, [], [read(2, None)]), [MISS]),
    "views that differ": (history([A], [HELD], digest="another"), [EQUAL]),
    "a damaged node": (history([A], [HELD], trouble="It is damaged."), [SOUND]),
    "an answer that nothing excuses": (History(surprises=["500"]), [SOUND]),
}


@pytest.mark.parametrize(("recorded", "broken"), CASES.values(), ids=CASES)
def test_a_history_breaks_just_the_rules_that_it_should(recorded, broken):
    assert list(check(recorded)) == broken


def test_an_outage_is_not_ended_by_a_repeat_or_by_a_write_that_changed_nothing():
    writes = [A, register("a", 3), register("known", 5), register("b", 8)]
    times_s = commit_times_s(history(writes, [], committed=["a", "b"]))
    assert (outage_s(times_s, 0, 10), outage_s(times_s, 9, 30)) == (8, 21)
