"""The change feed as it concerns catalogs, for a client that keeps a copy of them."""

from registry.formats.dotted import join
from registry.log.commits import Change, Touched
from registry.services.catalog.consequences import TOPICS, topics_reached
from registry.views.state import State

_KINDS = ("catalog", "namespace", "table")


def in_tables(state: State, change: Change) -> Change | None:
    """A subject or a binding appears as the tables of `kafka.topics` that it reaches."""
    topics = dict.fromkeys(topic for each in change.touched for topic in topics_reached(state, each))
    touched = [each for each in change.touched if each.kind in _KINDS]
    touched += [
        Touched(kind="table", name=join((*TOPICS, it)), details={"action": "derived"}) for it in topics
    ]
    return change.model_copy(update={"touched": tuple(touched)}) if touched else None
