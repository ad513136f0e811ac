"""A mapping joined to a version of its subject: the newest enabled one that it fits.

So registering a version never breaks a mapped topic. It takes effect there at once, or with the next mapping.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from registry import formats
from registry.alerts.findings import MAPPING_OUTDATED, Stall
from registry.bindings.entities import MAPPINGS, Binding
from registry.checking import rules
from registry.checking.plain import admitted_versions
from registry.errors import Refusal
from registry.formats.base import Source
from registry.formats.providers.base import Payload
from registry.log.replica import Replica
from registry.modules.entities import code_of
from registry.payloads.framing import Headers, header_name
from registry.payloads.mapping.document import Document, InvalidMapping, read_mapping
from registry.payloads.wasm import NeedsWasm, program
from registry.subjects.entities import StoredSchema, Version
from registry.subjects.reads import Subjects
from registry.views.state import Premises, State

if TYPE_CHECKING:
    from registry.payloads.mapping.mapper import Mapper

VARIANT_HEADER = "schemalog.variant"

_REPLACED_HEADERS = (VARIANT_HEADER, header_name("value"))


@dataclass(frozen=True)
class Parts:
    """All that a mapper is built from, so that building one reads no state."""

    document: Document
    payload: Payload | None
    versions: Sequence[tuple[Version, StoredSchema, Source]]  # the newest first
    code: Mapping[str, bytes]


@dataclass(frozen=True)
class Fitted:
    mapper: "Mapper"
    version: Version
    notices: tuple[Stall, ...]


def gather(state: State, text: str, versions: Sequence[Version], payload: Payload | None) -> Parts:
    subjects, document = Subjects(state), read_mapping(text)
    stored = [(version, subjects.schema_of(version)) for version in versions]
    code = {name: code_of(state, name) for name in document.module_names}
    return Parts(
        document,
        payload,
        [(version, its, subjects.source(its, version.context)) for version, its in stored],
        {name: its for name, its in code.items() if its is not None},
    )


def parts_of(state: State, binding: Binding) -> Parts:
    mapping = MAPPINGS.get(state, binding.topic, binding.mapping or 0)
    assert mapping, "a mapping is stored with the binding that names it"
    return gather(state, mapping.text, admitted_versions(Subjects(state), binding.value[0]), binding.payload)


def fit(parts: Parts) -> Fitted:
    """Raises the refusal of the newest version if none fits."""
    refusal = None
    for version, stored, source in parts.versions:
        try:
            mapper, notices = _mapper(parts, stored, source)
        except NeedsWasm:
            raise
        except Refusal as error:
            refusal = refusal or error
            continue
        if refusal:
            newest = parts.versions[0][0]
            reason = f"Records are still written as {version}, since the mapping does not fit {newest}."
            notices.append(Stall(kind=MAPPING_OUTDATED, reason=f"{reason} {refusal}"))
        return Fitted(mapper, version, tuple(notices))
    raise refusal or InvalidMapping(None, "The mapping has no enabled version to write.", "Enable one.")


def _mapper(parts: Parts, stored: StoredSchema, source: Source) -> tuple["Mapper", list[Stall]]:
    from registry.payloads.mapping.mapper import Mapper
    from registry.payloads.mapping.plan import make_plan
    from registry.payloads.writing import frame, record_writer

    schema = formats.parse(source)
    plan = make_plan(parts.document, schema, lambda name: program(parts.code[name]))
    write = record_writer(schema, parts.payload, stored.id)
    if not rules.has_conditions(stored):
        return Mapper(plan, write), []
    found = rules.enforced(stored, schema)
    check = partial(found.conditions.check_datum, start=len(frame(schema, stored.id)), indexes=())
    if parts.payload:
        check = partial(found.conditions.check_plain, payload=parts.payload)
    return Mapper(plan, write, check), [found.notice] if found.notice else []


class MappedContract:
    """Its mapper outlives commits that do not concern it."""

    def __init__(self, replica: Replica, binding: Binding) -> None:
        self.notices: list[Stall] = []  # for the caller to take
        self._replica = replica
        self._binding = binding
        self._revision = 0
        self._known: tuple[Premises, Fitted] | None = None

    def current(self) -> Fitted:
        with self._replica.read() as state:
            revision = self._replica.head.revision
            if self._known and (self._revision == revision or self._known[0].hold_in(state)):
                self._revision = revision
                return self._known[1]
            parts = parts_of(premises := Premises(state), self._binding)
        fitted = fit(parts)
        self._known, self._revision = (premises, fitted), revision
        self.notices += fitted.notices
        return fitted


def mapped_headers(headers: Headers | None, variant: str) -> list[tuple[str, bytes | None]]:
    named = (VARIANT_HEADER, variant.encode())
    return [*(each for each in headers if each[0] not in _REPLACED_HEADERS), named] if headers else [named]
