"""Checks one JSON text, or one decoded value, against a schema of any format.

A JSON Schema is run as it is. Avro and Protobuf are run as the exact JSON Schema of their type.
"""

import math
import re
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import msgspec

from registry.errors import Refusal
from registry.formats import parse
from registry.formats.base import MAX_PAYLOAD_DEPTH, ROOT_PATH, BadPayload, Schema, Source
from registry.formats.json_schema import JsonSchema, from_type
from registry.formats.types import model as t
from registry.formats.types.walk import CannotConvert
from registry.payloads.dialects import Dialect, dialect_of

_INTEGER = re.compile(r"[+-]?[0-9]{1,400}")
_NUMBER = re.compile(r"[+-]?([0-9]{1,400}(\.[0-9]{0,400})?|\.[0-9]{1,400})([eE][+-]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_MAIL_DATE = re.compile(
    r"([A-Z][a-z]{2}, ?)?\d\d? [A-Z][a-z]{2} (\d\d){1,2} "
    r"\d\d:\d\d(:\d\d)? ([+-]\d{4}|GMT|UTC?|Z|[ECMP][SD]T)",
    re.ASCII,
)
_encode = msgspec.json.Encoder(decimal_format="number").encode
_parse_exact = msgspec.json.Decoder(float_hook=Decimal).decode


class UnsuitablePayload(Refusal):
    """No record in this encoding could ever fit this schema."""


class ValueChecker:
    """Building one may raise CannotConvert. Checks raise only BadPayload, and threads may share one."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._dialect: Dialect | None = None
        if not isinstance(schema, JsonSchema):
            self._dialect = dialect_of(schema)
            schema = _json_schema(self._dialect.enforced)
        self.json_schema = schema
        self._check = schema.checker()
        self._decode = schema.decoder()

    def narrowed(self, names: frozenset[str]) -> "ValueChecker":
        """Checks only these fields of `exact_type`, which must be a struct with no recursion."""
        assert isinstance(self.exact_type, t.Struct)
        fields = tuple(field for field in self.exact_type.fields if field.name in names)
        narrow = ValueChecker(_json_schema(t.Struct(fields=fields)))
        narrow._dialect = self._dialect
        return narrow

    @cached_property
    def exact_type(self) -> t.Type | None:
        """A type that allows nothing that this checker refuses, if there is one."""
        if self._dialect:
            return self._dialect.enforced
        try:
            type, losses = self._schema.to_type()
        except CannotConvert:
            return None
        return None if losses else type

    @cached_property
    def type(self) -> t.Type:
        """What guides the typing of text. May raise CannotConvert."""
        return self._dialect.type if self._dialect else self._schema.to_type()[0]

    def check_json(self, text: bytes) -> None:
        """One UTF-8 JSON text."""
        dialect = self._dialect
        if dialect is None:
            return self._check(text, 0)
        try:
            self._check(text, 0)
        except BadPayload:
            self._decode(text, 0)  # only what is JSON gets a second reading
        else:
            if not dialect.can_pass_unread:
                return None
        return self._check(self._respelled(dialect, text), 0)

    def decode_json(self, text: bytes) -> object:
        """Checks the text, and gives its value with the schema's own field names and no union wrappers."""
        self.check_json(text)
        return self._decode(self._respelled(self._dialect, text) if self._dialect else text, 0)

    def check(self, value: object) -> None:
        """JSON's values, and Decimal, bytes, UUID, date, time, datetime and timedelta. NaN counts as null."""
        self.check_json(_as_json(value))

    def _respelled(self, dialect: Dialect, text: bytes) -> bytes:
        try:
            return _as_json(dialect.respell(_parse_exact(text)))
        except RecursionError:
            raise _too_deep() from None
        except ArithmeticError:
            raise BadPayload(ROOT_PATH, "number_too_large", "A number has too large an exponent.") from None


def from_text(type: t.Type, text: str) -> Any:
    """The plain JSON value that `text` spells for this type.

    Never raises: text that spells no such value comes back as text, which a check then refuses by its path.
    Only strings keep the space around them. What an empty text means is for the caller to say.
    """
    if isinstance(type, t.String | t.Anything):
        return text
    word = text.strip()
    match type:
        case t.Boolean():
            return _BOOLEANS.get(word.lower(), word)
        case t.Integer() | t.Duration() if _INTEGER.fullmatch(word):
            return int(word)
        case t.Float() if _NUMBER.fullmatch(word) and math.isfinite(number := float(word)):
            return number
        case t.Decimal() if _NUMBER.fullmatch(word):
            return Decimal(word)
        case t.Timestamp():
            return _timestamp(word)
        case t.Enum() if text in type.symbols:
            return text
        case t.Binary():
            return "".join(word.split())  # base64 is often wrapped
        case t.Union():
            return _from_text_of_union(type, text)
        case t.List() | t.Map() | t.Struct() | t.Recursion() if word.startswith(("[", "{")):
            try:
                return _parse_exact(word)
            except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError):
                return word
    return word


def _from_text_of_union(type: t.Union, text: str) -> Any:
    # Booleans go last, so that 1 is a number where it can be.
    options = sorted(type.options, key=lambda option: isinstance(option, t.Boolean))
    readings = [from_text(option, text) for option in options]
    for reading in readings:
        if not isinstance(reading, str):
            return reading
    return text if any(isinstance(option, t.String) for option in options) else readings[0]


def _timestamp(word: str) -> str:
    if _MAIL_DATE.fullmatch(word):  # as in RSS and HTTP
        try:
            moment = parsedate_to_datetime(word)
        except ValueError:
            return word
        return moment.isoformat() + "Z" * (moment.tzinfo is None)  # -0000 is UTC too
    is_spaced = word[4:5] == "-" and word[10:11] == " "
    return f"{word[:10]}T{word[11:]}" if is_spaced else word


def _json_schema(type: t.Type) -> Schema:
    return parse(Source("JSON", from_type(type, "")[0]))


def _as_json(value: object) -> bytes:
    try:
        return _encode(value)
    except RecursionError:
        raise _too_deep() from None
    except (TypeError, ValueError, OverflowError, msgspec.EncodeError) as error:
        raise BadPayload(ROOT_PATH, "wrong_type", f"The value has no form in JSON: {error}.") from None


def _too_deep() -> BadPayload:
    return BadPayload(ROOT_PATH, "too_deep", f"The value nests more than {MAX_PAYLOAD_DEPTH} levels deep.")
