"""Python's values as the CEL library takes them, and its results as Python's."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.wrappers_pb2 import BytesValue, StringValue

from registry.payloads.expressions.shortcuts import EXACT

_EPOCH = date(1970, 1, 1)


def to_cel(value: Any, one_number: bool, keeps_digits: bool) -> Any:
    """With `one_number`, a whole number is an int however it was written.

    With `keeps_digits`, a decimal that no double spells is its text.
    """
    kind = type(value)
    if kind is float:
        return int(value) if one_number and value.is_integer() and -EXACT < value < EXACT else value
    if kind is dict:
        # The library ends a text at a zero byte, so such a key could stand in for another.
        kept = (pair for pair in value.items() if not (type(pair[0]) is str and "\0" in pair[0]))
        return {name: to_cel(held, one_number, keeps_digits) for name, held in kept}
    if kind is list:
        return [to_cel(item, one_number, keeps_digits) for item in value]
    if kind is Decimal:
        is_text = keeps_digits and Decimal(repr(float(value))) != value
        return str(value) if is_text else to_cel(float(value), one_number, keeps_digits)
    convert = _CONVERSIONS.get(kind)
    return convert(value) if convert else value


def _timestamp(value: datetime) -> Timestamp:
    moment = Timestamp()
    moment.FromDatetime(value if value.tzinfo else value.replace(tzinfo=UTC))
    return moment


def _duration(value: timedelta) -> Duration:
    span = Duration()
    span.FromTimedelta(value)
    return span


_CONVERSIONS: dict[type, Callable[[Any], Any]] = {
    str: lambda value: StringValue(value=value) if "\0" in value else value,
    bytes: lambda value: BytesValue(value=value) if 0 in value else value,
    int: lambda value: value if -(2**63) <= value < 2**64 else float(Decimal(value)),
    datetime: _timestamp,
    timedelta: _duration,
    date: lambda value: (value - _EPOCH).days,  # as Confluent's client has it
    time: lambda value: value.isoformat(),
    UUID: str,
}


def from_cel(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {name: from_cel(held) for name, held in value.items()}
    if kind is list:
        return [from_cel(item) for item in value]
    return bytes(value) if kind is bytearray else value
