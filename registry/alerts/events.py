"""What an alert looks like: a CloudEvent 1.0 in structured JSON. Fields may be added here, never changed."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from uuid import NAMESPACE_URL, uuid5

from pydantic import AwareDatetime, ConfigDict, Field, SerializeAsAny

from registry.alerts.findings import Sample
from registry.views.table import Model

CONTENT_TYPE = "application/cloudevents+json; charset=UTF-8"
TYPE_PREFIX = "schemalog."
SCHEMA_CHANGED = "schemalog.schema.changed"
PAYLOAD_INVALID = "schemalog.payload.invalid"
BINDING_STALLED = "schemalog.binding.stalled"
TYPES = (SCHEMA_CHANGED, PAYLOAD_INVALID, BINDING_STALLED)

MAX_NAME_CHARS = 256
MAX_TEXT_CHARS = 500
WITHHELD = "(withheld)"
_LAST_MS = 253_402_300_799_999  # the end of the year 9999

Severity = Literal["info", "warning", "error", "critical"]
Phase = Literal["first", "ongoing", "last"]
Name = Annotated[str, Field(min_length=1)]


class AlertData(Model):
    """What every alert says. Other fields are kept, so that an old node passes on what a new worker wrote."""

    model_config = ConfigDict(extra="allow")

    summary: str
    severity: Severity


class PayloadInvalid(AlertData):
    """Records refused for one cause. `count` is those that no earlier alert has counted."""

    topic: str
    subjects: tuple[str, ...]
    part: str
    path: str
    kind: str
    reason: str
    episode: str  # shared by the alerts about one cause, from its first record until it goes quiet
    phase: Phase
    count: int
    total: int
    first_seen: AwareDatetime
    last_seen: AwareDatetime
    sample: Sample
    revision: int
    dlq_topic: str | None = None


class FieldShape(Model):
    type: str
    required: bool
    default: str | None = None


class FieldChange(Model):
    path: str
    change: Literal["added", "removed", "changed"]
    before: FieldShape | None = None
    after: FieldShape | None = None


class SchemaChanged(AlertData):
    action: Literal["created", "updated", "deleted", "disabled", "enabled"]
    principal: str
    revision: int
    version: int | None = None
    label: str | None = None
    breaking: bool | None = None  # set for labelled versions; only a new major can break
    previous_version: int | None = None
    schema_id: int | None = None
    format: str | None = None
    diff: tuple[FieldChange, ...] | None = None  # None if either version can no longer be read
    diff_omitted: int | None = None
    versions: tuple[int, ...] | None = None
    permanent: bool | None = None


class BindingStalled(AlertData):
    topic: str
    subjects: tuple[str, ...]
    kind: str
    reason: str
    revision: int


class Alert(Model):
    specversion: Literal["1.0"]
    id: Name
    source: Name
    type: Name
    subject: Name
    time: AwareDatetime
    datacontenttype: str = "application/json"
    data: SerializeAsAny[AlertData]


def new_alert(
    source: str, alert_id: str, alert_type: str, subject: str, time_ms: int, data: AlertData
) -> Alert:
    time = moment(time_ms)
    return Alert(
        specversion="1.0", id=alert_id, source=source, type=alert_type, subject=subject, time=time, data=data
    )


def stable_id(*parts: str | int) -> str:
    return str(uuid5(NAMESPACE_URL, json.dumps(parts)))


def moment(time_ms: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=min(max(time_ms, 0), _LAST_MS))


def clip(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Users' text, short enough that every alert fits a Kafka record, and always valid Unicode."""
    text = text[: limit + 1].encode(errors="backslashreplace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def payload_text(text: str, *, shown: bool, limit: int = MAX_TEXT_CHARS) -> str:
    """Every alert passes through this whatever can quote a record: a reason, a group, a sample value.

    `shown` is the setting `alert_payload_text`, which a Grouper holds as `shows_payloads`.
    """
    return clip(text, limit) if shown else WITHHELD


def one_line(text: str) -> str:
    return clip(" ".join(text.split()))
