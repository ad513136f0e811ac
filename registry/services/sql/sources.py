"""What a recording reads, and what it therefore relies on."""

from collections.abc import Sequence
from dataclasses import dataclass

from registry.bindings.entities import BINDINGS, Binding
from registry.checking.plain import admitted_versions
from registry.formats.sql.dialect import MAX_PRECISION
from registry.formats.types.model import Field
from registry.recordings.decisions import key_of
from registry.recordings.entities import Source
from registry.recordings.relations import definition_named, kind_of, relation_named
from registry.rights import Privilege, Rights
from registry.services.sql import access
from registry.services.sql.hiding import hidden_in_topic
from registry.sql.columns import columns_of
from registry.sql.text import BadStatement
from registry.subjects.drafts import parse_stored
from registry.subjects.entities import SUBJECTS
from registry.subjects.reads import Subjects
from registry.views.state import State


@dataclass(frozen=True)
class Found:
    source: Source  # a topic's `compacted` is for Kafka to say
    latest: dict[str, frozenset[str]]  # by a bound subject: the columns that it has now

    def needs(self, subject: str, reads: Sequence[Field]) -> list[Field]:
        return [column for column in reads if column.name in self.latest[subject]]


def source_named(state: State, rights: Rights, name: str) -> Found:
    access.require(state, rights, Privilege.READ, name)
    if relation_named(state, name):
        readable = access.readable_named(state, rights, name)
        topic, kind = readable.relation.name, kind_of(readable.relation.owner)
        subjects = (f"{topic}-value",)
        return Found(
            Source(
                kind=kind,
                name=topic,
                topic=topic,
                columns=readable.columns,
                compacted=True,
                subjects=subjects,
            ),
            {},
        )
    binding = access.binding_named(state, name)
    if binding is None:
        error = access.missing(state, rights, name, "source, table or recording")
        raise type(error)(error.message, f"{error.hint} A topic is a source once a schema is applied to it.")
    return _of_binding(state, rights, binding)


def _of_binding(state: State, rights: Rights, binding: Binding) -> Found:
    if binding.valid is None:
        raise BadStatement(
            f'Topic "{binding.topic}" is only observed, so it has no valid records to read.',
            "Apply its schema again without --observe.",
        )
    subjects, types, latest = Subjects(state), [], dict[str, frozenset[str]]()
    for admitted in binding.value:
        versions = admitted_versions(subjects, admitted)[:1]
        # Records of any version that was ever admitted may be in the topic still.
        versions += subjects.versions(admitted.subject, deleted=True, reverse=True)
        own = [parse_stored(subjects, version).to_type()[0] for version in versions]
        latest[admitted.subject] = frozenset(column.name for column in columns_of(own[0]))
        types += own
    shown = frozenset[str]().union(*latest.values()) - hidden_in_topic(state, rights, binding.topic, latest)
    if not shown:
        raise BadStatement(f'The records of topic "{binding.topic}" have no field that you can read.')
    columns = tuple(_roomy(column) for column in columns_of(*types) if column.name in shown)
    source = Source(
        kind="topic",
        name=binding.topic,
        topic=binding.valid.topic,
        columns=columns,
        compacted=False,
        subjects=tuple(latest),
        payload=binding.payload,
    )
    return Found(source, latest)


def _roomy(column: Field) -> Field:
    """So that a later version may give a decimal more digits, or a coarser scale."""
    if column.type.kind != "decimal":
        return column
    return column.model_copy(update={"type": column.type.model_copy(update={"precision": MAX_PRECISION})})


def targets_of(state: State, source: Source) -> list[bytes]:
    """The keys of what must stay for as long as it is read."""
    if source.kind == "topic":
        return [BINDINGS.key(source.name), *map(SUBJECTS.key, source.subjects)]
    owner = definition_named(state, source.name.partition(".")[0])
    return [key_of(owner)] if owner else []
