"""Checks and decodes messages that name no schema. An instance may be shared between threads."""

from collections.abc import Callable

from registry.formats.base import BadPayload, InvalidSchema, Schema
from registry.formats.providers.base import Payload
from registry.payloads.framing import Headers, Part
from registry.payloads.values import UnsuitablePayload, ValueChecker
from registry.payloads.xml_text import read_element
from registry.payloads.xml_values import XmlValues

_Read = Callable[[bytes], object]


class PlainPayloads:
    """Building one raises UnsuitablePayload for a pair that cannot work. The rest raises only BadPayload.

    A null key or value is the caller's to handle.
    """

    def __init__(self, schema: Schema, encoding: Payload, *, part: Part = "value") -> None:
        self._part = part
        try:
            self._check, self._decode = _readers(schema, encoding)
        except (InvalidSchema, BadPayload) as flaw:
            raise UnsuitablePayload(f"The schema cannot check {encoding} payloads. {flaw}") from None

    def check(self, data: bytes, headers: Headers | None = None) -> None:
        self._check(data)

    def decode(self, data: bytes, headers: Headers | None = None) -> object:
        """Checks the message, then gives its value. That of an Arrow or Parquet batch is a list of rows."""
        return self._decode(data)


def _readers(schema: Schema, encoding: Payload) -> tuple[_Read, _Read]:
    values = ValueChecker(schema)
    if encoding == "json":
        return values.check_json, values.decode_json
    elements = XmlValues(values)

    def decode(data: bytes) -> object:
        return elements.decode(read_element(data))

    return decode, decode
