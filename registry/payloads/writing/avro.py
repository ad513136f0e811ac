from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from registry.formats.avro import AvroSchema, codec
from registry.formats.avro.model import Node
from registry.formats.base import Schema
from registry.formats.types import model as t
from registry.payloads.writing import stored

MAX_WRONG_BRANCHES = 10_000  # unions of records within unions of records can be tried in very many ways


def avro_writer(schema: Schema) -> Callable[[Any], bytes]:
    assert isinstance(schema, AvroSchema)
    root, type = schema.root, schema.to_type()[0]
    encode, structs = codec.encoder(root), stored.structs(type)
    return lambda value: encode(_Datum(structs).of(root, type, value))


class _Datum:
    def __init__(self, structs: dict[str | None, t.Struct]) -> None:
        self._structs = structs
        self._wrong_branches = 0

    def of(self, node: Node, type: t.Type, value: Any) -> Any:
        """Raises ValueError for a value of another type, which is how a union finds its branch."""
        match node.kind, value:
            case "union", _:
                return self._branch(node, type, value)
            case "record", dict():
                fields = self._structs[node.name].fields
                return {
                    field.name: self.of(
                        node.members[field.name].type, field.type, stored.member(field, value)
                    )
                    for field in fields
                }
            case "array", list() if isinstance(type, t.List):
                return [self.of(node.children[0], type.items, item) for item in value]
            case "map", dict() if isinstance(type, t.Map):
                return {key: self.of(node.children[0], type.values, held) for key, held in value.items()}
            case "null", None:
                return None
        scalar = stored.scalar(type, value)
        if isinstance(type, t.Decimal):
            return scalar.to_bytes(node.size or scalar.bit_length() // 8 + 1, signed=True)
        return UUID(scalar).bytes if isinstance(type, t.Uuid) and node.kind == "fixed" else scalar

    def _branch(self, union: Node, type: t.Type, value: Any) -> Any:
        if value is None and type.nullable:
            return None
        nodes = [node for node in union.children if node.kind != "null"]
        options = list(zip(nodes, type.options if isinstance(type, t.Union) else [type], strict=False))
        if isinstance(value, dict):  # the record that loses the fewest members
            options.sort(key=lambda it: len(value.keys() - it[0].members) if it[0].members else 0)
        for node, option in options:
            with suppress(ValueError):
                return codec.layout_name(node), self.of(node, option, value)
            self._wrong_branches += 1
            if self._wrong_branches > MAX_WRONG_BRANCHES and isinstance(value, dict):
                raise OverflowError("its unions have too many branches to try")
        raise ValueError("a value fits no branch of its union")
