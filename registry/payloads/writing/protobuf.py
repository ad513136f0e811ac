from collections.abc import Callable
from datetime import date
from typing import Any

from google.protobuf import json_format, struct_pb2
from google.protobuf.message import EncodeError

from registry.formats.base import Schema
from registry.formats.protobuf import ProtobufSchema, model
from registry.formats.protobuf.runtime import Runtime, attribute
from registry.formats.types import model as t
from registry.payloads.writing import stored

_NANOS = 10**9
_ANY_JSON: dict[str, Any] = {
    f"google.protobuf.{name}": getattr(struct_pb2, name) for name in ("Value", "Struct", "ListValue")
}


def protobuf_writer(schema: Schema) -> Callable[[Any], bytes]:
    """Writes the first message of the file."""
    assert isinstance(schema, ProtobufSchema)
    message, type = schema.message_at(()), schema.to_type()[0]
    new, filler = Runtime([message]).class_of(message), _Filler(stored.structs(type))

    def write(value: Any) -> bytes:
        instance = new()
        filler.fill_struct(instance, message, value)
        try:
            return instance.SerializeToString()
        except EncodeError:
            raise ValueError("a required field is not set") from None

    return write


class _Filler:
    def __init__(self, structs: dict[str | None, t.Struct]) -> None:
        self._types = {name: {f.name: f.type for f in struct.fields} for name, struct in structs.items()}

    def fill_struct(self, instance: Any, message: model.Message, record: Any) -> None:
        types, chosen = self._types[message.full_name], dict[str, str]()
        if unlisted := record.keys() - types.keys():
            raise ValueError(f'{message.name} has no field "{min(unlisted)}"')
        for field in message.fields.values():
            if (value := record.get(field.name)) is None:
                continue
            if field.oneof and (other := chosen.setdefault(field.oneof, field.name)) != field.name:
                raise ValueError(f'"{other}" and "{field.name}" are of one oneof, and both are set')
            self._set(instance, field, types[field.name], value)

    def _set(self, instance: Any, field: model.Field, type: t.Type, value: Any) -> None:
        target = getattr(instance, attribute(field))
        if field.message and field.is_map and isinstance(type, t.Map):
            for key, held in value.items():
                entry, parts = target.add(), field.message.fields
                self._set(entry, parts[1], type.keys, _key(type.keys, key))
                self._set(entry, parts[2], type.values, held)
        elif field.repeated and isinstance(type, t.List):
            for item in value:
                if field.message:
                    self._fill(target.add(), field.message, type.items, item)
                else:
                    target.append(_scalar(field, type.items, item))
        elif field.message:
            target.SetInParent()
            self._fill(target, field.message, type, value)
        elif (scalar := _scalar(field, type, value)) or field.has_presence or field.required:
            setattr(instance, attribute(field), scalar)

    def _fill(self, instance: Any, message: model.Message, type: t.Type, value: Any) -> None:
        if isinstance(type, t.Struct | t.Recursion):
            self.fill_struct(instance, message, value)
        elif message.full_name in _ANY_JSON:
            written = json_format.ParseDict(value, _ANY_JSON[message.full_name]())
            instance.MergeFromString(written.SerializeToString())
        else:
            for number, part in enumerate(_parts(type, value), 1):
                if part:
                    setattr(instance, attribute(message.fields[number]), part)


def _parts(type: t.Type, value: Any) -> tuple[Any, ...]:
    """The fields of the well-known message that holds this scalar, from number 1 on."""
    scalar = stored.scalar(type, value)
    match type:
        case t.Timestamp():
            return scalar // _NANOS, scalar % _NANOS
        case t.Duration():
            return tuple(-part if scalar < 0 else part for part in divmod(abs(scalar), _NANOS))
        case t.Date():
            return date.fromisoformat(value).timetuple()[:3]
        case t.Time():
            seconds, nanos = divmod(scalar, _NANOS)
            return seconds // 3600, seconds // 60 % 60, seconds % 60, nanos
        case t.Decimal():
            return scalar.to_bytes(scalar.bit_length() // 8 + 1, signed=True), type.precision, type.scale
    return (scalar,)


def _scalar(field: model.Field, type: t.Type, value: Any) -> Any:
    if field.enum and isinstance(value, int):
        return value
    scalar = stored.scalar(type, value)
    if field.enum:
        return {name: number for number, name in field.enum.names.items()}[scalar]
    return scalar


def _key(type: t.Type, text: Any) -> Any:
    if isinstance(type, t.Boolean):
        return text in ("true", True)
    return int(text) if isinstance(type, t.Integer) else text
