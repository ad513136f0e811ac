"""Protobuf records as real messages, so that `has`, enums, defaults and timestamps mean what CEL says."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from google.protobuf import descriptor_pb2 as pb
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from registry.formats.base import ROOT_PATH, BadPayload, Entity, Schema
from registry.formats.protobuf import ProtobufSchema, model
from registry.formats.protobuf.linker import SCALARS
from registry.formats.protobuf.payload import declared_default
from registry.formats.types import walk
from registry.payloads.conditions.messages import Leaf

_WELL_KNOWN = ("any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers")
_TYPE_NAMES = {
    "bool": "BOOLEAN",
    **{name: "INT" if "32" in name else "LONG" for name in SCALARS if name[-1] in "24"},
}


class ProtobufMessages:
    is_json = False

    def __init__(self, schema: Schema) -> None:
        assert isinstance(schema, ProtobufSchema)
        self.pool = DescriptorPool()
        self._schema = schema
        self._tags = schema.tags()
        self._names: dict[model.Message, str] = {}
        self._models: dict[str, model.Message] = {}
        self._well_known: set[str] = set()
        self._file = pb.FileDescriptorProto(name="rules", syntax="editions", edition=pb.EDITION_2023)
        for name in _WELL_KNOWN:
            file = import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR
            self.pool.AddSerializedFile(file.serialized_pb)
            self._file.dependency.append(file.name)
            self._well_known |= {message.full_name for message in file.message_types_by_name.values()}
        self._undescribed: list[model.Message] = []
        for message in schema.messages:
            self._name(message)
        while self._undescribed:
            message = self._undescribed.pop()
            self._describe(message, self._file.message_type.add(name=self._names[message]))
        self.pool.AddSerializedFile(self._file.SerializeToString())

    def read(self, data: bytes, start: int, indexes: tuple[int, ...]) -> Any:
        described = self.pool.FindMessageTypeByName(self._name(self._schema.message_at(indexes)))
        try:
            return GetMessageClass(described).FromString(data[start:])
        except DecodeError:
            raise BadPayload(ROOT_PATH, "malformed", "The bytes cannot be shown to the rules.") from None

    def leaves(self, message: Any, path: str = ROOT_PATH) -> Iterator[Leaf]:
        declared = self._models.get(message.DESCRIPTOR.full_name)
        for field in declared.fields.values() if declared else ():
            if field.is_extension or (_has_presence(field) and not message.HasField(field.name)):
                continue
            assert declared
            value, at = getattr(message, field.name), walk.member(path, field.name)
            tags = frozenset(self._tags.get(Entity(f"{declared.name}.{field.name}", "sr_field"), ()))
            full_name = f"{declared.full_name}.{field.name}"
            yield Leaf(at, message, field.name, full_name, tags, value, _type_name(field))
            if field.message and field.is_map:
                for held in value.values() if field.message.fields[2].message else ():
                    yield from self.leaves(held, walk.entry(at))
            elif field.message:
                for index, item in enumerate(value if field.repeated else [value]):
                    yield from self.leaves(item, f"{at}[{index}]" if field.repeated else at)

    def _name(self, message: model.Message) -> str:
        if message.full_name in self._well_known:
            return message.full_name
        if message not in self._names:
            name = self._names[message] = f"T{len(self._names)}"
            self._models[name] = message
            self._undescribed.append(message)
        return self._names[message]

    def _describe(
        self, message: model.Message, described: pb.DescriptorProto, is_entry: bool = False
    ) -> None:
        described.options.features.json_format = pb.FeatureSet.LEGACY_BEST_EFFORT
        for field in message.fields.values():
            if field.is_extension:
                continue
            proto = described.field.add(name=field.name, number=field.number)
            proto.label = proto.LABEL_REPEATED if field.repeated else proto.LABEL_OPTIONAL
            if field.message and field.is_map:
                entry = "".join(word[:1].upper() + word[1:] for word in field.name.split("_")) + "Entry"
                self._describe(field.message, inner := described.nested_type.add(name=entry), is_entry=True)
                inner.options.map_entry = True
                proto.type, proto.type_name = proto.TYPE_MESSAGE, f".{described.name}.{entry}"
            elif field.message:
                proto.type, proto.type_name = proto.TYPE_MESSAGE, f".{self._name(field.message)}"
                if field.delimited:
                    proto.options.features.message_encoding = pb.FeatureSet.DELIMITED
            else:
                proto.type = proto.TYPE_INT32 if field.enum else SCALARS[field.type]
                if not (field.repeated or is_entry or _has_presence(field)):
                    proto.options.features.field_presence = pb.FeatureSet.IMPLICIT
                elif (default := _default_text(field)) is not None:
                    proto.default_value = default


def _has_presence(field: model.Field) -> bool:
    return not field.repeated and bool(field.has_presence or field.message or field.oneof or field.required)


def _default_text(field: model.Field) -> str | None:
    default = declared_default(field)
    if field.enum and default is not None:
        return str(next((number for number, name in field.enum.names.items() if name == default), 0))
    if isinstance(default, bytes):
        return "".join(f"\\{byte:03o}" for byte in default)
    return None if default is None else default if isinstance(default, str) else str(default).lower()


def _type_name(field: model.Field) -> str:
    if field.repeated:
        return "ARRAY"
    if field.message:
        return "LONG" if field.message.full_name == "google.protobuf.Timestamp" else "RECORD"
    return "ENUM" if field.enum else _TYPE_NAMES.get(field.type, field.type.upper())
