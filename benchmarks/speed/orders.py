"""Orders of twelve fields in each framed format, written by that format's own library.

Lengths and counts vary, and one order in ten has text that is not ASCII.
"""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import fastavro
from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc

Order = dict[str, Any]

_TEXT = {"type": "string"}
_FIELDS: dict[str, tuple[object, object, str]] = {  # as Avro, JSON Schema and Protobuf
    "id": ("long", {"type": "integer", "minimum": 0}, "int64"),
    "user": ("string", _TEXT | {"minLength": 1}, "string"),
    "mail": ("string", _TEXT | {"maxLength": 254}, "string"),
    "sum": ("double", {"type": "number"}, "double"),
    "qty": ("int", {"type": "integer", "minimum": 1}, "int32"),
    "paid": ("boolean", {"type": "boolean"}, "bool"),
    "note": (["null", "string"], {"type": ["null", "string"]}, "optional string"),
    "to": ("string", _TEXT, "string"),
    "at": ("long", {"type": "integer"}, "int64"),
    "tags": ({"type": "array", "items": "string"}, {"type": "array", "items": _TEXT}, "repeated string"),
    "skus": (
        {"type": "map", "values": "int"},
        {"type": "object", "additionalProperties": {"type": "integer"}},
        "map<string, int32>",
    ),
    "cur": ("string", {"enum": ["EUR", "GBP", "USD"]}, "string"),
}


@dataclass(frozen=True)
class Format:
    title: str
    name: str
    schema: Callable[[str], str]  # by the record's name
    write: Callable[[Order], bytes]
    spoil: Callable[[bytes], bytes]  # puts a fault in the last field, where finding it costs most
    text_length: int  # at which a record has about 200 bytes

    def datums(self, count: int, more_tags: int = 0) -> list[bytes]:
        return [self.write(_order(Random(number), self.text_length, more_tags)) for number in range(count)]


def _order(random: Random, text_length: int, more_tags: int) -> Order:
    def text(length: int) -> str:
        size = random.randint(length // 2 + 1, length * 3 // 2)
        return "".join(random.choices("abcdefghijklmnopqrstuvwxyz -", k=size))

    return {
        "id": random.randrange(10**6),
        "user": text(text_length),
        "mail": text(text_length),
        "sum": random.randrange(100, 100_000) / 100,
        "qty": random.randint(1, 99),
        "paid": random.random() < 0.8,
        "note": text(2 * text_length) if random.random() < 0.7 else None,
        "to": text(text_length) + "é" * (random.random() < 0.1),
        "at": 1_800_000_000_000 + random.randrange(10**9),
        "tags": [text(text_length // 2) for _ in range(random.randint(1, 4))] + [text(9)] * more_tags,
        "skus": {text(text_length // 2): random.randint(1, 9) for _ in range(random.randint(1, 3))},
        "cur": random.choice(["EUR", "GBP", "USD"]),
    }


def _avro_schema(name: str) -> str:
    fields = [{"name": field, "type": types[0]} for field, types in _FIELDS.items()]
    return json.dumps({"type": "record", "name": name, "fields": fields})


def _json_schema(name: str) -> str:
    properties = {field: types[1] for field, types in _FIELDS.items()}
    required = [field for field in _FIELDS if field != "note"]
    return json.dumps({"title": name, "type": "object", "properties": properties, "required": required})


def _protobuf_schema(name: str) -> str:
    fields = (f"{types[2]} {field} = {number};" for number, (field, types) in enumerate(_FIELDS.items(), 1))
    return f'syntax = "proto3"; message {name} {{ {" ".join(fields)} }}'


@cache
def protobuf_class() -> Any:
    with TemporaryDirectory() as folder:
        Path(folder, "order.proto").write_text(_protobuf_schema("Order"))
        protoc.main(["protoc", f"-I{folder}", f"-o{folder}/order.pb", "order.proto"])
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "order.pb").read_bytes())
    return message_factory.GetMessages(list(files.file))["Order"]


def _write_avro(order: Order) -> bytes:
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, json.loads(_avro_schema("Order")), order)
    return datum.getvalue()


def _write_json(order: Order) -> bytes:
    return json.dumps(order, separators=(",", ":"), ensure_ascii=False).encode()


def _write_protobuf(order: Order) -> bytes:
    message_indexes = b"\0"
    return message_indexes + bytes(protobuf_class()(**order).SerializeToString())


AVRO = Format("Avro", "AVRO", _avro_schema, _write_avro, lambda datum: datum[:-1] + b"\xff", 24)
JSON = Format("JSON Schema", "JSON", _json_schema, _write_json, lambda datum: datum[:-3] + b'?"}', 6)
PROTOBUF = Format(
    "Protobuf", "PROTOBUF", _protobuf_schema, _write_protobuf, lambda datum: datum[:-1] + b"\xff", 20
)
FORMATS = (AVRO, JSON, PROTOBUF)
