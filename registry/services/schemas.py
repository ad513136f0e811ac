"""Reads of subjects, versions and schemas."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from registry import formats
from registry.errors import NotFound
from registry.formats.base import InvalidSchema, Tags
from registry.services.core import Core
from registry.subjects import compatibility, drafts, names
from registry.subjects.compatibility import Verdict
from registry.subjects.contract import property_of
from registry.subjects.drafts import Draft
from registry.subjects.entities import (
    CONFIGS,
    ID_FLOOR,
    LAST_IDS,
    MODES,
    Config,
    ModeName,
    StoredSchema,
    Subject,
    Version,
)
from registry.subjects.errors import ConfigNotSet, EmptySchema, ModeNotSet, SchemaNotFound, VersionNotFound
from registry.subjects.names import WhichVersion
from registry.subjects.reads import Subjects
from registry.subjects.register import check_new

T = TypeVar("T")


@dataclass(frozen=True)
class Presentation:
    """Ways to show a schema that need it parsed."""

    style: str = ""
    find_tags: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.style or self.find_tags)


@dataclass(frozen=True)
class Found:
    schema: StoredSchema
    version: Version | None
    tags: Tags = field(default_factory=dict)
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    prefix: str
    deleted: bool
    latest_only: bool
    aliases: bool
    rule_type: str | None
    page: slice


AS_STORED = Presentation()


async def by_id(core: Core, schema_id: int, subject: str, shown: Presentation = AS_STORED) -> Found:
    return await _one(core, shown, lambda subjects: Found(*subjects.locate_id(schema_id, subject)))


async def by_guid(core: Core, guid: str, shown: Presentation = AS_STORED) -> Found:
    def find(subjects: Subjects) -> Found:
        for context, schema_id in subjects.ids_with_guid(guid):
            return Found(subjects.schema(context, schema_id), None)
        raise SchemaNotFound(guid)

    return await _one(core, shown, find)


async def by_version(
    core: Core, subject: str, which: WhichVersion, *, deleted: bool = False, shown: Presentation = AS_STORED
) -> Found:
    def find(subjects: Subjects) -> Found:
        version = _in_any_context(
            subjects, subject, lambda name: subjects.version(name, which, deleted=deleted)
        )
        return Found(subjects.schema_of(version), version)

    return await _one(core, shown, find)


async def by_content(core: Core, subject: str, draft: Draft, *, deleted: bool, shown: Presentation) -> Found:
    def find(subjects: Subjects) -> Found:
        def look_in(name: str) -> Version:
            subjects.subject(name, deleted=deleted)
            if version := drafts.look_up(subjects, name, draft, deleted=deleted):
                return version
            raise SchemaNotFound

        version = _in_any_context(subjects, subject, look_in)
        return _present(subjects, Found(subjects.schema_of(version), version), shown)

    return await _study(core, find)


async def by_metadata(
    core: Core, subject: str, properties: Mapping[str, str], *, deleted: bool, shown: Presentation
) -> Found:
    def find(subjects: Subjects) -> Found:
        subjects.subject(subject, deleted=deleted)
        for version in subjects.versions(subject, deleted=deleted, reverse=True):
            schema = subjects.schema_of(version)
            if all(property_of(schema.metadata, name) == value for name, value in properties.items()):
                return _present(subjects, Found(schema, version), shown)
        raise SchemaNotFound

    return await _study(core, find)


async def registered(core: Core, subject: str, schema_id: int, number: int, shown: Presentation) -> Found:
    """What a registration came to, also if the version has been deleted since."""
    context = names.context_of(subject)

    def find(subjects: Subjects) -> Found:
        return Found(subjects.schema(context, schema_id), subjects.version(subject, number, deleted=True))

    return await _one(core, shown, find)


async def listing(core: Core, wanted: Listing) -> list[Found]:
    def query(subjects: Subjects) -> list[Found]:
        aliases = _aliases_by_target(subjects) if wanted.aliases else {}
        covered = {subject.name for subject in subjects.all_subjects(wanted.prefix)}
        covered |= {
            target for target, its in aliases.items() if any(names.has_prefix(a, wanted.prefix) for a in its)
        }
        versions = (
            version for name in sorted(covered) for version in _versions_listed(subjects, name, wanted)
        )
        if wanted.rule_type:
            versions = (v for v in versions if _has_rule_type(subjects.schema_of(v), wanted.rule_type))
        return [
            Found(subjects.schema_of(version), version, aliases=tuple(aliases.get(version.subject, ())))
            for version in islice(versions, wanted.page.start, wanted.page.stop)
        ]

    return await _study(core, query)


async def all_subjects(core: Core, prefix: str) -> list[Subject]:
    return await _study(core, lambda subjects: subjects.all_subjects(prefix))


async def versions_of(core: Core, subject: str, *, deleted: bool) -> list[Version]:
    def query(subjects: Subjects) -> list[Version]:
        subjects.subject(subject, deleted=deleted)
        return list(subjects.versions(subject, deleted=deleted))

    return await _study(core, query)


async def holders(core: Core, schema_id: int, subject: str, *, deleted: bool) -> dict[str, int | None]:
    """For each subject that has this id, its newest such version."""

    def query(subjects: Subjects) -> dict[str, int | None]:
        context = subjects.locate_id(schema_id, subject)[0].context
        return {use.name: use.version for use in subjects.holders(context, schema_id, deleted=deleted)}

    return await _study(core, query)


async def referrer_ids(core: Core, subject: str, which: WhichVersion, *, deleted: bool) -> list[int]:
    def query(subjects: Subjects) -> list[int]:
        target = subjects.version(subject, which, deleted=True)
        return sorted({version.id for version in subjects.referrers(target, deleted=deleted)})

    return await _study(core, query)


async def ids_with_guid(core: Core, guid: str) -> list[tuple[str, int]]:
    await core.catch_up_if_possible()  # an empty list is this route's way to miss
    return await _read(core, lambda subjects: subjects.ids_with_guid(guid))


async def last_id(core: Core, context: str) -> int:
    counter = await core.read(lambda state: LAST_IDS.get(state, context) or ID_FLOOR.get(state))
    return counter.last if counter else 0


async def contexts(core: Core) -> list[str]:
    return await _read(core, Subjects.contexts)


async def unaliased(core: Core, subject: str) -> str:
    """An unknown name may be an alias that was set a moment ago, through another node."""
    if not core.writer.leading and not await _read(core, lambda subjects: subjects.knows(subject)):
        await core.catch_up_if_possible()
    return await _read(core, lambda subjects: subjects.unaliased(subject))


async def config(core: Core, scope: str, *, in_force: bool) -> Config:
    def query(subjects: Subjects) -> Config:
        own = subjects.own_config(scope)
        if in_force or not scope:
            return subjects.config(scope)
        if own is None:
            raise ConfigNotSet(scope)
        return own.model_copy(update={"compatibility_level": subjects.config(scope).compatibility_level})

    return await _read(core, query)


async def mode(core: Core, scope: str, *, in_force: bool) -> ModeName:
    def query(subjects: Subjects) -> ModeName:
        if scope and not in_force and MODES.get(subjects.state, scope) is None:
            raise ModeNotSet(scope)
        return subjects.mode(scope)

    return await _read(core, query)


async def check(core: Core, subject: str, draft: Draft, which: WhichVersion | None) -> Verdict:
    """Against one version, or with None against the history, as a registration would be."""
    if not draft.has_text:  # a misspelled field must not pass as "the latest version again"
        raise EmptySchema

    def query(subjects: Subjects) -> Verdict:
        only = subjects.latest(subject) if which == "latest" else None
        if isinstance(which, int):
            try:
                only = subjects.version(subject, which)
            except NotFound:
                raise VersionNotFound(which) from None
        config = subjects.config(subject)
        candidate = drafts.inherit(
            subjects, subject, drafts.parse_draft(subjects, subject, draft, config), config
        )
        if which is None and drafts.look_up(subjects, subject, draft):
            return Verdict(config.compatibility_level or "BACKWARD")
        check_new(subjects, subject, candidate, config)
        return compatibility.judge(subjects, subject, candidate, config, only)

    await core.catch_up_if_possible()  # on a stale view, an unknown subject would pass
    return await _study(core, query)


async def _read(core: Core, query: Callable[[Subjects], T]) -> T:
    return await core.read(lambda state: query(Subjects(state, core.box)))


async def _study(core: Core, query: Callable[[Subjects], T]) -> T:
    return await core.study(lambda state: query(Subjects(state, core.box)))


async def _one(core: Core, shown: Presentation, find: Callable[[Subjects], Found]) -> Found:
    if not shown:
        return await _read(core, find)
    return await _study(core, lambda subjects: _present(subjects, find(subjects), shown))


def _present(subjects: Subjects, found: Found, shown: Presentation) -> Found:
    if not shown:
        return found
    try:
        parsed = formats.parse(subjects.source(found.schema, found.schema.context))
    except InvalidSchema:
        return found  # imported text that does not parse is still served
    text = parsed.render(shown.style) or found.schema.text
    tags = {
        entity: kept
        for entity, its in (parsed.tags() if shown.find_tags else {}).items()
        if (kept := [tag for tag in its if tag in shown.find_tags or "*" in shown.find_tags])
    }
    return replace(found, schema=found.schema.model_copy(update={"text": text}), tags=tags)


def _in_any_context(subjects: Subjects, subject: str, find: Callable[[str], Version]) -> Version:
    places = subjects.namesakes(subject)
    try:
        return find(next(places))
    except NotFound:
        for name in places:
            with suppress(NotFound):
                return find(name)
        raise


def _versions_listed(subjects: Subjects, subject: str, wanted: Listing) -> Iterator[Version]:
    if wanted.latest_only and not wanted.deleted:
        return filter(None, [subjects.latest(subject)])
    versions = subjects.versions(subject, deleted=wanted.deleted, reverse=wanted.latest_only)
    return islice(versions, 1 if wanted.latest_only else None)


def _has_rule_type(schema: StoredSchema, rule_type: str) -> bool:
    phases = schema.rule_set.phases if schema.rule_set else ()
    return any(rule.type == rule_type for rules in phases for rule in rules)


def _aliases_by_target(subjects: Subjects) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for (scope,) in CONFIGS.paths(subjects.state):
        if (target := subjects.unaliased(scope)) != scope:
            aliases.setdefault(target, []).append(scope)
    return aliases
