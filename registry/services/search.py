"""Finding subjects by name and by field, with no index: a schema is parsed only if its text could match."""

import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal

from pydantic import Field

from registry import formats
from registry.errors import NotFound
from registry.formats.base import InvalidSchema, Source
from registry.log.commits import Caller
from registry.rights import Denied
from registry.services.core import Core
from registry.services.descriptions import SubjectSummary, study, summary_of
from registry.subjects.entities import SUBJECTS, Subject
from registry.subjects.reads import Subjects
from registry.views.table import Model

STEP_S = 1.0  # of one request
AT_A_TIME = 250  # subjects read from one state, so that writes cannot keep outdating a search
SHOWN_FIELDS = 5
MAX_KEPT_PATHS = 500_000

Within = Literal["any", "name", "field"]


class FoundSubject(SubjectSummary):
    fields: list[str] = Field(description=f"The first {SHOWN_FIELDS} paths that hold one of the words.")


class SearchPage(Model):
    subjects: list[FoundSubject]
    next: str | None = Field(description="Pass it as `after` to go on. Null at the end.")


class _KnownPaths:
    """Parsing Protobuf runs a compiler, so the paths of what was parsed are kept."""

    def __init__(self) -> None:
        self._paths: dict[bytes, tuple[str, ...]] = {}
        self._size = 0

    def of(self, source: Source) -> tuple[str, ...]:
        digest = hashlib.sha256(repr(source).encode()).digest()
        if (paths := self._paths.get(digest)) is None:
            # Not `formats.parse`, whose cache is for the schemas in use.
            paths = tuple(formats.schema_class(source.format).parse(source).fields())
            if self._size > MAX_KEPT_PATHS:
                self._paths, self._size = {}, 0
            self._paths[digest] = paths
            self._size += len(paths) + 1
        return paths


_known_paths = _KnownPaths()


@dataclass(frozen=True)
class _Query:
    words: Sequence[str]
    within: Within

    def fields_matched(self, subjects: Subjects, subject: Subject) -> list[str] | None:
        """None unless each word is in the name or in a field's path."""
        name = "" if self.within == "field" else subject.name.casefold()
        wanted = [word for word in self.words if word not in name]
        if not wanted:
            return []
        paths = () if self.within == "name" else _paths_if_promising(subjects, subject, wanted)
        hits = [[path for path in paths if word in path.casefold()] for word in wanted]
        return (
            list(dict.fromkeys(path for each in hits for path in each))[:SHOWN_FIELDS] if all(hits) else None
        )


async def search(
    core: Core, caller: Caller, text: str, within: Within, after: str | None, limit: int
) -> SearchPage:
    await core.catch_up_if_possible()
    query, deadline = _Query(text.casefold().split(), within), time.monotonic() + STEP_S
    found: list[FoundSubject] = []
    while True:
        page, is_last = await study(core, caller, partial(_step, query, after, limit - len(found), deadline))
        found, after = found + page.subjects, page.next
        if is_last:
            return SearchPage(subjects=found, next=after)


def _step(
    query: _Query, after: str | None, room: int, deadline: float, subjects: Subjects
) -> tuple[SearchPage, bool]:
    """Also whether the request ends here. It never does on a name that the caller may not read."""
    found: list[FoundSubject] = []
    read = list(islice(SUBJECTS.scan(subjects.state, after=after), AT_A_TIME))
    for subject in (each for each in read if each.latest and subjects.may_read(each.name)):
        fields = query.fields_matched(subjects, subject)
        if fields is not None:
            found.append(FoundSubject(**dict(summary_of(subjects, subject)), fields=fields))
        if len(found) == room or time.monotonic() > deadline:
            return SearchPage(subjects=found, next=subject.name), True
    at_end = len(read) < AT_A_TIME
    return SearchPage(subjects=found, next=None if at_end else read[-1].name), at_end


def _paths_if_promising(subjects: Subjects, subject: Subject, words: Sequence[str]) -> tuple[str, ...]:
    try:
        version = subjects.version(subject.name, subject.offered or subject.latest or subject.highest)
        stored = Subjects(subjects.state).schema_of(version)
        text = stored.text.casefold()
        is_spelled_out = not stored.references and "\\u" not in text
        if is_spelled_out and not all(part in text for word in words for part in re.findall(r"\w+", word)):
            return ()
        return _known_paths.of(subjects.source(stored, version.context))
    except (InvalidSchema, Denied, NotFound):
        return ()
