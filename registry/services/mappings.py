"""Showing a topic's mappings, and trying a mapping on records. Applying one is part of a binding."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from pydantic import Field, JsonValue

from registry import formats
from registry.bindings.entities import BINDINGS, MAPPINGS, PayloadChoice, TopicMapping
from registry.bindings.errors import MappingNotFound
from registry.checking import mapping as checking
from registry.checking.plain import admitted_versions
from registry.errors import Refusal
from registry.formats.base import BadPayload
from registry.kafka.reading import Record
from registry.log.commits import Caller
from registry.payloads.faults import Refused
from registry.payloads.framed import FramedPayloads
from registry.payloads.plain import PlainPayloads
from registry.repair.shelf import LetterError, ShownBytes, shown
from registry.rights import Privilege, Resource
from registry.services import bindings, traffic
from registry.services.core import Core
from registry.services.naming import suggesting
from registry.subjects.reads import Subjects
from registry.views.state import State
from registry.views.table import Model
from registry.visibility import may_see

MAX_TRIED = 1000
MAX_TRIAL_S = 10
MAX_SHOWN_BYTES = 64 * 1024


class MappingVersion(Model):
    version: int
    time_ms: int
    principal: str


class ShownMapping(TopicMapping):
    current: int | None = Field(description="The version in force. Null if the topic has no mapping now.")
    writes_version: int | None = Field(description="The subject's version that records are written as.")
    notices: list[str] = Field(description="Why that is not the latest, or why there is none.")
    versions: list[MappingVersion]


class TrialError(LetterError):
    rule: str | None = None


class Tried(Model):
    position: str | None = Field(description="PARTITION:OFFSET, for a record of a topic.")
    input: ShownBytes | None = Field(description=f"Its first {MAX_SHOWN_BYTES:,} bytes.")
    variant: str | None = None
    output: JsonValue = Field(None, description="As a consumer would decode it. Null for a deletion.")
    error: TrialError | None = None


class MappingTrial(Model):
    subject: str
    version: int
    payload: PayloadChoice
    records: list[Tried]
    untried: int = Field(description="Records that there was no time for.")
    notices: list[str]


@dataclass(frozen=True)
class Try:
    """On `samples`, or on the newest `limit` records of `topic`."""

    mapping: str
    named: bindings.Named
    payload: PayloadChoice | None
    samples: Sequence[Record]
    topic: str | None
    limit: int


async def show(core: Core, caller: Caller, topic: str, version: int | None) -> ShownMapping:
    """Mappings outlive their binding, so that an earlier one can be applied again."""
    caller.rights.require(Privilege.READ, Resource("topic", topic))

    def query(state: State) -> ShownMapping:
        stored, binding = list(MAPPINGS.scan(state, topic)), BINDINGS.get(state, topic)
        current = binding.mapping if binding else None
        wanted = version or current or len(stored)
        if not 0 < wanted <= len(stored):
            raise MappingNotFound(topic, version, len(stored))
        writes, notices = None, []
        if binding and wanted == current and may_see(caller.rights, "subject", binding.value[0].subject):
            try:
                fitted = checking.fit(checking.parts_of(state, binding))
                writes, notices = fitted.version.version, [each.reason for each in fitted.notices]
            except Refusal as error:
                notices = [f"The topic is paused, since the mapping fits no enabled version. {error}"]
        versions = [MappingVersion.model_validate(dict(each)) for each in stored]
        return ShownMapping(
            **dict(stored[wanted - 1]),
            current=current,
            writes_version=writes,
            notices=notices,
            versions=versions,
        )

    await core.catch_up_if_possible()
    return await core.study(query)


async def try_out(core: Core, caller: Caller, command: Try) -> MappingTrial:
    """Refuses the mapping as applying it would. Nothing is written."""
    if command.topic is not None:
        caller.rights.require(Privilege.READ, Resource("topic", command.topic))

    def query(state: State) -> tuple[checking.Parts, checking.Fitted]:
        admitted = bindings.admit(Subjects(state, rights=caller.rights), command.named)
        payload = bindings.payload_of(Subjects(state), [admitted], command.payload, "value")
        latest = admitted_versions(Subjects(state), admitted)[:1]
        parts = checking.gather(state, command.mapping, latest, payload)
        return parts, checking.fit(parts)

    await core.catch_up_if_possible()
    async with suggesting(core, caller):
        parts, fitted = await core.study(query)
    if command.topic is None:
        return await asyncio.to_thread(_trial, parts, fitted, command.samples, False)
    return await traffic.study_newest(
        core, command.topic, command.limit, lambda found: _trial(parts, fitted, list(found)[::-1], True)
    )


def _trial(
    parts: checking.Parts, fitted: checking.Fitted, given: Iterable[Record], in_topic: bool
) -> MappingTrial:
    records, schema = list(given), formats.parse(parts.versions[0][2])
    reader = PlainPayloads(schema, parts.payload) if parts.payload else FramedPayloads(lambda ref: schema)
    inputs = [(each.key, each.value, each.headers) for each in records]
    tried = []
    for record, outcome in zip(
        records, fitted.mapper.map(inputs, time.monotonic() + MAX_TRIAL_S), strict=False
    ):
        found: dict[str, Any] = {}
        if isinstance(outcome, BadPayload):
            variant, rule = (outcome.variant, outcome.rule) if isinstance(outcome, Refused) else (None, None)
            error = TrialError(
                part="value", path=outcome.path, kind=outcome.kind, reason=outcome.reason, rule=rule
            )
            found = {"variant": variant, "error": error}
        elif outcome:
            value = msgspec.to_builtins(reader.decode(outcome[1], None), str_keys=True)
            found = {"variant": outcome[0], "output": value}
        position = f"{record.partition}:{record.offset}" if in_topic else None
        tried.append(
            Tried(position=position, input=shown(record.value and record.value[:MAX_SHOWN_BYTES]), **found)
        )
    return MappingTrial(
        subject=fitted.version.subject,
        version=fitted.version.version,
        payload=parts.payload or "framed",
        records=tried,
        untried=len(records) - len(tried),
        notices=[each.reason for each in fitted.notices],
    )
