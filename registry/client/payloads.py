"""Checking and decoding records in the consumer's own process, with the stream validator's code."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from registry import formats
from registry.client.calls import Calls
from registry.client.resolver import Resolver, source_of
from registry.client.schemas import RegisteredSchema, SchemaText, as_text
from registry.errors import SchemalogError
from registry.formats.base import Schema, Source
from registry.payloads.framed import FramedPayloads
from registry.payloads.framing import Headers, Part


class Message(Protocol):
    """A confluent-kafka Message."""

    def key(self) -> Any: ...
    def value(self) -> Any: ...
    def headers(self) -> Any: ...
    def error(self) -> Any: ...


class PayloadCalls(Calls):
    def __init__(self) -> None:
        super().__init__()
        self._payloads: dict[tuple[Part, tuple[str, ...] | None, str | None], FramedPayloads] = {}
        self._readers: dict[RegisteredSchema, Source] = {}

    def decode(
        self,
        message: Message | bytes | bytearray | memoryview | None,
        reader_schema: SchemaText | RegisteredSchema | None = None,
        *,
        reader_format: str = "AVRO",
        key: bool = False,
        headers: Headers | Mapping[str, bytes | None] | None = None,
        subjects: str | Iterable[str] | None = None,
        context: str | None = None,
    ) -> Any:
        """The value (or the key) of a Kafka message or of plain bytes. None for a deletion.

        Raises BadPayload for a record that is wrong, and Unavailable if its schema is not in the cache and
        the registry is out of reach. With `subjects`, a record must be of one of their versions.
        """
        if message is None or isinstance(message, bytes | bytearray | memoryview):
            data = message
        elif message.error():
            raise SchemalogError(f"This is no record, but an error from Kafka: {message.error()}.")
        else:
            data = message.key() if key else message.value()
            headers = message.headers() if headers is None else headers
        if data is None:
            return None
        if isinstance(headers, Mapping):
            headers = list(headers.items())
        reader = None if reader_schema is None else self._reader(reader_schema, reader_format)
        return self._framed("key" if key else "value", subjects, context).decode(bytes(data), headers, reader)

    def _framed(
        self, part: Part, subjects: str | Iterable[str] | None, context: str | None
    ) -> FramedPayloads:
        listed = [subjects] if isinstance(subjects, str) else subjects
        allowed = None if listed is None else tuple(sorted(listed))
        scope = (part, allowed, context)
        return self._payloads.get(scope) or self._payloads.setdefault(
            scope, FramedPayloads(Resolver(self._http, allowed, context), part=part)
        )

    def _reader(self, schema: SchemaText | RegisteredSchema, format_name: str) -> Schema:
        if not isinstance(schema, RegisteredSchema):
            return formats.parse(Source(format_name.upper(), as_text(schema)))
        if schema not in self._readers:
            self._readers[schema] = source_of(self._http, schema)
        return formats.parse(self._readers[schema])
