"""A record as `message`, and its fields as a CEL_FIELD rule meets them, for Avro and JSON Schema."""

from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, NamedTuple, Protocol, cast
from uuid import UUID

from registry.formats.avro import AvroSchema
from registry.formats.avro import model as avro
from registry.formats.base import ROOT_PATH, Schema
from registry.formats.json_schema import JsonSchema
from registry.formats.json_schema.nodes import Node
from registry.formats.types import walk

TAGS = "confluent:tags"

_JSON_TYPES = {"string": "STRING", "integer": "INT", "number": "DOUBLE", "boolean": "BOOLEAN"}
_AVRO_VALUES: dict[str, tuple[type, ...]] = {
    "null": (type(None),),
    "boolean": (bool,),
    "string": (str, UUID),
    "enum": (str,),
    "array": (list,),
    **dict.fromkeys(("int", "long"), (int, date, time)),
    **dict.fromkeys(("float", "double"), (float,)),
    **dict.fromkeys(("bytes", "fixed"), (bytes, Decimal, UUID)),
    **dict.fromkeys(("record", "map"), (dict,)),
}


class Leaf(NamedTuple):
    """A field that holds no record. Like the serializers, rules judge only one with a primitive type."""

    path: str
    holder: Any
    name: str
    full_name: str
    tags: frozenset[str]
    value: Any
    type_name: str

    @property
    def is_judged(self) -> bool:
        return self.type_name not in ("ENUM", "FIXED", "ARRAY", "MAP", "RECORD")


class Messages(Protocol):
    pool: Any
    is_json: bool

    def read(self, data: bytes, start: int, indexes: tuple[int, ...]) -> Any: ...

    def leaves(self, message: Any) -> Iterator[Leaf]: ...


def messages_of(schema: Schema) -> Messages:
    if isinstance(schema, AvroSchema):
        return _Avro(schema)
    if isinstance(schema, JsonSchema):
        return _Json(schema)
    from registry.payloads.conditions.protobuf import ProtobufMessages

    return ProtobufMessages(schema)


def _tags(written: dict[str, Any]) -> frozenset[str]:
    tags = written.get(TAGS)
    return frozenset(tag for tag in tags if isinstance(tag, str)) if isinstance(tags, list) else frozenset()


class _Avro:
    pool = None
    is_json = False

    def __init__(self, schema: AvroSchema) -> None:
        self._root = schema.root
        self._decode = schema.decoder()

    def read(self, data: bytes, start: int, indexes: tuple[int, ...]) -> Any:
        return self._decode(data, start)

    def leaves(self, message: Any) -> Iterator[Leaf]:
        return self._inside(_branch(self._root, message), message, ROOT_PATH)

    def _inside(self, node: avro.Node, value: Any, path: str) -> Iterator[Leaf]:
        if node.kind in ("array", "map"):
            for index, item in enumerate(value) if node.kind == "array" else value.items():
                at = f"{path}[{index}]" if node.kind == "array" else walk.entry(path)
                yield from self._inside(_branch(node.children[0], item), item, at)
        for name, member in node.members.items():
            held, at = value[name], walk.member(path, name)
            its = _branch(member.type, held)
            yield Leaf(at, value, name, f"{node.name}.{name}", _tags(member.props), held, its.kind.upper())
            yield from self._inside(its, held, at)


def _branch(node: avro.Node, value: Any) -> avro.Node:
    """The first branch that could have held the value."""
    for branch in node.children if node.kind == "union" else ():
        if (
            isinstance(value, _AVRO_VALUES[branch.kind])
            and isinstance(value, bool) == (branch.kind == "boolean")
            and (branch.kind != "record" or branch.members.keys() == set(cast(Any, value)))
            and (branch.kind != "enum" or value in branch.symbols)
        ):
            return branch
    return node


class _Json:
    pool = None
    is_json = True

    def __init__(self, schema: JsonSchema) -> None:
        self._schema = schema
        self._decode = schema.decoder()

    def read(self, data: bytes, start: int, indexes: tuple[int, ...]) -> Any:
        return self._decode(data, start)

    def leaves(self, message: Any) -> Iterator[Leaf]:
        return self._inside(self._in_force([self._schema.root], message), message, ROOT_PATH, "$")

    def _inside(self, nodes: list[Node], value: Any, path: str, full_name: str) -> Iterator[Leaf]:
        if isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, dict | list):
                    its = self._in_force([it for node in nodes if (it := node.item(index))], item)
                    yield from self._inside(its, item, f"{path}[{index}]", full_name)
        for name, held in value.items() if isinstance(value, dict) else ():
            declared = [it for node in nodes if (it := node.keywords.get("properties", {}).get(name))]
            if declared and held is not None:
                its, at = self._in_force(declared, held), walk.member(path, name)
                tags = frozenset().union(*(_tags(node.written) for node in declared))
                yield Leaf(at, value, name, f"{full_name}.{name}", tags, held, _json_type(its, held))
                yield from self._inside(its, held, at, f"{full_name}.{name}")

    def _in_force(self, nodes: list[Node], value: Any) -> list[Node]:
        found = list(nodes)
        for node in found:
            accepts = self._schema.validator.accepts
            chosen = [branch for branch in node.children("anyOf", "oneOf") if accepts(branch, value)]
            found += [each for each in (*node.children("$ref", "allOf"), *chosen) if each not in found]
        return found


def _json_type(nodes: list[Node], value: Any) -> str:
    if any("enum" in node.keywords or "const" in node.keywords for node in nodes):
        return "ENUM"
    possible = {
        str: ("string",),
        bool: ("boolean",),
        int: ("integer", "number"),
        float: ("number", "integer"),
    }
    declared = {name for node in nodes for name in node.keywords.get("type", ())}
    return next((_JSON_TYPES[name] for name in possible.get(type(value), ()) if name in declared), "RECORD")
