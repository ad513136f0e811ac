"""How a recording's source is decoded, by the schemas in the log, and when one of its partitions is quiet."""

from contextlib import suppress
from dataclasses import dataclass, field

from registry import formats
from registry.clock import now_ms
from registry.errors import NotFound
from registry.formats.base import ROOT_PATH, BadPayload, Schema, Source
from registry.log.replica import Replica
from registry.payloads.framing import SchemaRef
from registry.payloads.versions import MAX_VERSIONS
from registry.sql.rows import FramedRows, PlainRows, RowReader, former_names
from registry.subjects import names
from registry.subjects.reads import Subjects
from streams.recording.flow import Flow


class SourceReader:
    """A record that was valid once stays readable, even if its version has since been disabled or deleted."""

    def __init__(self, flow: Flow, replica: Replica) -> None:
        self._source = flow.recording.source
        self._columns = flow.plan.reads
        self._replica = replica
        self._revision = -1
        self._versions: list[Source] = []
        self._reader: RowReader | None = None

    def current(self) -> RowReader:
        if self._reader is None or self._revision != self._replica.head.revision:
            with self._replica.read() as state:
                self._revision, versions = self._replica.head.revision, self._newest_first(Subjects(state))
            if self._reader is None or versions != self._versions:
                self._versions, self._reader = versions, self._new_reader(versions)
        return self._reader

    def _newest_first(self, subjects: Subjects) -> list[Source]:
        """Of framed records only the latest matters, for its aliases."""
        found = []
        for subject in self._source.subjects:
            versions = list(subjects.versions(subject, deleted=True, reverse=True))
            versions.sort(key=lambda version: (version.deleted, version.disabled))
            for version in versions[: MAX_VERSIONS if self._source.payload else 1]:
                found.append(subjects.source(subjects.schema_of(version), version.context))
        return found

    def _new_reader(self, versions: list[Source]) -> RowReader:
        schemas = list(map(formats.parse, versions))
        former = former_names(schemas[0]) if schemas else None
        if self._source.payload:
            return PlainRows(self._columns, schemas, self._source.payload, former=former)
        return FramedRows(self._columns, self._resolve, former=former)

    def _resolve(self, ref: SchemaRef) -> Schema:
        with self._replica.read() as state:
            subjects = Subjects(state)
            contexts = dict.fromkeys(map(names.context_of, self._source.subjects))
            places = (
                [(each, ref) for each in contexts] if isinstance(ref, int) else subjects.ids_with_guid(ref)
            )
            source = None
            for context, schema_id in places:
                with suppress(NotFound):
                    source = source or subjects.source(subjects.schema(context, schema_id), context)
        if source is None:
            raise BadPayload(ROOT_PATH, "unknown_schema", f"Schema {ref} is no longer registered.")
        return formats.parse(source)


@dataclass
class Drain:
    """Up to what time by the clock a source partition has been read. A broker that is away stops it."""

    drained_ms: int | None = None
    last_record_ms: int = field(default_factory=now_ms)  # or when this worker took the partition
    _end: tuple[int, int] | None = None  # a time, and the partition's end as asked for after it

    def saw_end(self, asked_at_ms: int, end_offset: int) -> None:
        self._end = self._end or (asked_at_ms, end_offset)

    def reached(self, offset: int) -> None:
        if self._end and offset >= self._end[1]:
            self.drained_ms, self._end = self._end[0], None

    @property
    def quiet_ms(self) -> int:
        return 0 if self.drained_ms is None else self.drained_ms - self.last_record_ms
