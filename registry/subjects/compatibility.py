"""Judges a candidate against a subject's history, at the subject's level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from registry.errors import Refusal
from registry.formats.base import ROOT_PATH, Comparison, Conflict, InvalidSchema
from registry.subjects.contract import Metadata, property_of
from registry.subjects.drafts import Candidate, parse_stored
from registry.subjects.entities import VERSIONS, Config, Level, Version
from registry.subjects.reads import Subjects

RESERVED_PROPERTY = "confluent:reserved"
MAX_CONFLICTS = 50


@dataclass(frozen=True)
class Verdict:
    """Compatible when there are no conflicts. `against` is the first version that it fails with."""

    level: Level
    conflicts: tuple[Conflict, ...] = ()
    against: Version | None = None
    old_text: str = ""
    validate_fields: bool = False


class Incompatible(Refusal):
    def __init__(self, subject: str, verdict: Verdict) -> None:
        against = f"version {verdict.against.version} of " if verdict.against else ""
        reasons = " ".join(describe(conflict) for conflict in verdict.conflicts)
        super().__init__(f'The schema is not {verdict.level} compatible with {against}"{subject}". {reasons}')
        self.subject = subject
        self.verdict = verdict


def describe(conflict: Conflict) -> str:
    witness = f" A record that breaks: {conflict.witness}" if conflict.witness else ""
    return f"At {conflict.path}: {conflict.message.rstrip('.')}. Fix: {conflict.fix.rstrip('.')}.{witness}"


def judge(
    subjects: Subjects, subject: str, candidate: Candidate, config: Config, only: Version | None = None
) -> Verdict:
    """Against `only`, or else as much of the live history as the level asks for, newest first."""
    level, strict_fields = config.compatibility_level or "BACKWARD", bool(config.validate_fields)
    latest = only or subjects.latest(subject)
    if strict_fields:
        previous = subjects.schema_of(latest).metadata if latest else None
        if conflicts := tuple(_reserved_conflicts(candidate, previous)):
            return Verdict(level, conflicts, validate_fields=True)
    if level == "NONE":
        return Verdict(level)
    history = _same_group(subjects, [only] if only else _live_history(subjects, latest), candidate, config)
    for version in islice(history, None if level.endswith("TRANSITIVE") else 1):
        if conflicts := tuple(islice(_conflicts(subjects, candidate, version, config), MAX_CONFLICTS)):
            return Verdict(level, conflicts, version, subjects.schema_of(version).text, strict_fields)
    return Verdict(level)


def _live_history(subjects: Subjects, latest: Version | None) -> Iterator[Version]:
    if latest:
        yield latest
        older = VERSIONS.scan(subjects.state, latest.subject, reverse=True, after=latest.version)
        yield from (version for version in older if not version.deleted)


def _same_group(
    subjects: Subjects, versions: Iterable[Version], candidate: Candidate, config: Config
) -> Iterable[Version]:
    if not (name := config.compatibility_group):
        return versions
    group = property_of(candidate.content.metadata, name)
    return (
        version for version in versions if property_of(subjects.schema_of(version).metadata, name) == group
    )


def _conflicts(
    subjects: Subjects, candidate: Candidate, version: Version, config: Config
) -> Iterator[Conflict]:
    way_out = "Register it under another subject, or set this subject's level to NONE for this one change."
    old_format, new_format = subjects.schema_of(version).format, candidate.content.format
    if old_format != new_format:
        message = f"The schema type changed from {old_format} to {new_format}."
        yield Conflict(ROOT_PATH, "SCHEMA_TYPE_CHANGED", message, way_out)
        return
    try:
        old, new = parse_stored(subjects, version), candidate.schema
    except InvalidSchema as error:
        message = f"Version {version.version} cannot be compared, because it does not parse: {error.message}"
        yield Conflict(ROOT_PATH, "OLD_SCHEMA_INVALID", message, way_out)
        return
    level, lenient = config.compatibility_level or "BACKWARD", config.compatibility_policy == "LENIENT"
    if level.startswith(("BACKWARD", "FULL")):
        yield from new.conflicts(old, Comparison("reader", lenient))
    if level.startswith(("FORWARD", "FULL")):
        yield from old.conflicts(new, Comparison("writer", lenient))


def _reserved_conflicts(candidate: Candidate, previous: Metadata | None) -> Iterator[Conflict]:
    reserved, fields = _reserved(candidate.content.metadata), candidate.schema.fields()
    for name in sorted(_reserved(previous) - reserved):
        message = f"The name '{name}' is no longer listed in {RESERVED_PROPERTY}."
        yield Conflict(name, "RESERVED_FIELD_REMOVED", message, "Keep it in the list.")
    for name in sorted(reserved & fields.keys()):
        message = f"The name '{name}' is listed in {RESERVED_PROPERTY}."
        yield Conflict(name, "FIELD_CONFLICTS_WITH_RESERVED_FIELD", message, "Give the field another name.")
    for path in fields:
        if path.rpartition(".")[2].startswith("$$"):
            yield Conflict(path, "RESERVED_PREFIX", "A name may not start with $$.", "Rename the property.")


def _reserved(metadata: Metadata | None) -> set[str]:
    return {name.strip() for name in (property_of(metadata, RESERVED_PROPERTY) or "").split(",")} - {""}
