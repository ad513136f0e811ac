"""From a request to the content that would be stored, and to the version that already holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from registry import formats
from registry.errors import NotFound
from registry.formats.base import InvalidSchema, Schema, Source, Tags
from registry.subjects import names
from registry.subjects.contract import (
    VERSION_PROPERTY,
    Metadata,
    Reference,
    RuleSet,
    merge_metadata,
    merge_rules,
    property_of,
)
from registry.subjects.edit import match_digest
from registry.subjects.entities import MATCHES, SUBJECTS, Config, Content, Version
from registry.subjects.reads import Subjects, missing_reference


@dataclass(frozen=True)
class Draft:
    """A schema as a client sent it. Version -1 means "the next one, and record its number"."""

    format: str = "AVRO"
    text: str | None = None
    references: tuple[Reference, ...] = ()
    metadata: Metadata | None = None
    rule_set: RuleSet | None = None
    id: int | None = None
    version: int | None = None
    normalize: bool = False
    tags_to_add: Tags = field(default_factory=dict)
    tags_to_remove: Tags = field(default_factory=dict)
    propagate_tags: bool = False


@dataclass(frozen=True)
class Candidate:
    content: Content
    schema: Schema
    posted_text: str | None

    def with_contract(self, metadata: Metadata | None, rule_set: RuleSet | None) -> "Candidate":
        update = {"metadata": metadata, "rule_set": rule_set}
        return replace(self, content=self.content.model_copy(update=update))


def parse_stored(subjects: Subjects, version: Version) -> Schema:
    return formats.parse(subjects.source(subjects.schema_of(version), version.context))


def parse_draft(subjects: Subjects, subject: str, draft: Draft, config: Config) -> Candidate:
    """The draft with canonical text and its own metadata and rules. With no text, the latest is copied."""
    context, latest = names.context_of(subject), subjects.latest(subject)
    if draft.text and draft.text.strip():
        references = tuple(_pinned(subjects, context, reference) for reference in draft.references)
        content = Content.model_construct(format=draft.format, text=draft.text, references=references)
    elif latest:
        content = subjects.schema_of(latest)
    else:
        raise InvalidSchema("The schema is empty.", 'Send its text as a string in the field "schema".')
    references = content.references
    normalize = draft.normalize or config.normalize
    if normalize:
        references = tuple(sorted(set(references), key=lambda each: (each.subject, each.version, each.name)))
    source = subjects.source(content.model_copy(update={"references": references}), context)
    schema = posted = formats.parse(source)
    if draft.propagate_tags and latest and subjects.schema_of(latest).format == content.format:
        schema = _with_inherited_tags(schema, source, parse_stored(subjects, latest).tags())
    if draft.tags_to_add or draft.tags_to_remove:
        schema = formats.parse(replace(source, text=schema.retagged(draft.tags_to_add, draft.tags_to_remove)))
    text = schema.normalized if normalize else schema.canonical
    return Candidate(
        Content(
            format=content.format,
            text=text,
            references=references,
            metadata=merge_metadata(draft.metadata),
            rule_set=merge_rules(draft.rule_set),
        ),
        schema,
        posted_text=source.text if schema is posted and source.text != text else None,
    )


def inherit(subjects: Subjects, subject: str, candidate: Candidate, config: Config) -> Candidate:
    """Absent metadata or rules come from the latest version. Configured defaults and overrides wrap them."""
    own, latest = candidate.content, subjects.latest(subject)
    previous = subjects.schema_of(latest) if latest else own
    return candidate.with_contract(
        merge_metadata(config.default_metadata, own.metadata or previous.metadata, config.override_metadata),
        merge_rules(config.default_rule_set, own.rule_set or previous.rule_set, config.override_rule_set),
    )


def next_version(subjects: Subjects, subject: str) -> int:
    summary = SUBJECTS.get(subjects.state, subject)
    return summary.highest + 1 if summary else 1


def find_version(
    subjects: Subjects,
    subject: str,
    candidate: Candidate,
    wanted: int | None = None,
    *,
    deleted: bool = False,
    ignore_version_property: bool = False,
) -> Version | None:
    """The newest version with this content, else the newest that counts as the same schema."""
    content, loose = candidate.content, None
    latest = subjects.latest(subject)
    for version in same_text_versions(subjects, subject, candidate):
        if version.deleted and not deleted:
            continue
        if (wanted == -1 and version != latest) or (wanted and wanted > 0 and version.version != wanted):
            continue
        stored = subjects.schema_of(version)
        if stored.same_as(content):
            return version
        if loose is None and _matches_loosely(content, stored, ignore_version_property):
            loose = version
    return loose


def look_up(subjects: Subjects, subject: str, draft: Draft, *, deleted: bool = False) -> Version | None:
    config = subjects.config(subject)
    candidate = parse_draft(subjects, subject, draft, config)
    return find_version(subjects, subject, candidate, draft.version, deleted=deleted) or find_version(
        subjects,
        subject,
        inherit(subjects, subject, candidate, config),
        draft.version,
        deleted=deleted,
        ignore_version_property=draft.metadata is None,
    )


def same_text_versions(subjects: Subjects, subject: str, candidate: Candidate) -> Iterator[Version]:
    """Newest first, soft-deleted ones too. Read from an index, so a long history costs nothing."""
    digest = match_digest(candidate.content, candidate.schema)
    for (number,) in MATCHES.paths(subjects.state, subject, digest, reverse=True):
        yield subjects.version(subject, int(number), deleted=True)


def _matches_loosely(asked: Content, stored: Content, ignore_version_property: bool) -> bool:
    if asked.rule_set != stored.rule_set:
        return False
    if asked.references and set(asked.references) != set(stored.references):
        return False
    if ignore_version_property or property_of(asked.metadata, VERSION_PROPERTY) is None:
        return _unnumbered(asked.metadata) == _unnumbered(stored.metadata)
    return asked.metadata == stored.metadata


def _unnumbered(metadata: Metadata | None) -> Metadata:
    metadata = metadata or Metadata()
    properties = {
        name: text for name, text in (metadata.properties or {}).items() if name != VERSION_PROPERTY
    }
    return metadata.model_copy(update={"properties": properties})


def _pinned(subjects: Subjects, context: str, reference: Reference) -> Reference:
    if reference.version != -1:
        return reference
    subject = names.within(context, reference.subject)
    try:
        return reference.model_copy(update={"version": subjects.version(subject, "latest").version})
    except NotFound:
        raise missing_reference(reference.name, subject, -1) from None


def _with_inherited_tags(schema: Schema, source: Source, tags: Tags) -> Schema:
    for entity, its_tags in tags.items():
        try:
            text = schema.retagged({entity: its_tags}, {})
        except InvalidSchema:
            continue  # the new version no longer has that field
        schema = formats.parse(replace(source, text=text))
    return schema
