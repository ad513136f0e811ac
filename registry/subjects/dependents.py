"""Whether a new version would break a table or a recording. No level, label or mode lets that through."""

from collections.abc import Callable, Iterator

from pydantic import TypeAdapter

from registry.formats.base import ROOT_PATH, Conflict, InvalidSchema, Schema
from registry.formats.types.model import Field
from registry.subjects.drafts import parse_stored
from registry.subjects.entities import SUBJECTS
from registry.subjects.reads import Subjects
from registry.views.uses import reliances_on
from registry.visibility import name_users

BREAKS_DEPENDENT = "BREAKS_DEPENDENT"


def conflicts_with_dependents(
    subjects: Subjects, subject: str, parse: Callable[[], Schema]
) -> Iterator[Conflict]:
    """`parse` gives the new version, and is called only if something relies on the subject's shape."""
    for use in reliances_on(subjects.state, SUBJECTS.key(subject)):
        user = name_users(subjects.rights, [use])
        if use.is_owner:
            if _columns(parse()) != _columns(parse_stored(subjects, subjects.version(subject, 1))):
                message = f"The subject holds the rows of {user}, whose columns cannot change."
                yield Conflict(ROOT_PATH, BREAKS_DEPENDENT, message, "Drop that, and create it again.")
            continue
        from registry.sql.columns import missing

        written = _columns(parse())
        for column in TypeAdapter(list[Field]).validate_json(use.needs or "[]"):
            if fault := missing(column, written):
                fix = "Keep the field as it is; or drop the recording, register this, and create it again."
                yield Conflict(column.name, BREAKS_DEPENDENT, f"The schema would break {user}: {fault}.", fix)


def _columns(schema: Schema) -> tuple[Field, ...]:
    from registry.sql.columns import columns_of

    try:
        return columns_of(schema.to_type()[0])
    except InvalidSchema:
        return ()
