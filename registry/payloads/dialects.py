"""JSON as Avro's and Protobuf's own libraries write it, respelled as plain JSON.

Respelling refuses nothing: what it does not recognise it leaves for the check to name.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from registry.formats.base import ROOT_PATH, Schema
from registry.formats.types import model as t
from registry.formats.types import values, walk

_NUMBER = re.compile(r"-?[0-9]{1,400}(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,3})?")
_SECONDS = re.compile(r"(-?)([0-9]+(?:\.[0-9]+)?)s")
_URL_SAFE = str.maketrans("-_", "+/")
_AVRO_BRANCHES = {
    "list": ("array",),
    "integer": ("int", "long"),
    "float": ("float", "double"),
    "binary": ("bytes",),
    "decimal": ("bytes",),
    "uuid": ("string",),
    "date": ("int",),
    "time": ("int", "long"),
    "timestamp": ("long",),
}


class Dialect(ABC):
    can_pass_unread = False  # whether a bad value could pass a check made before respelling

    def __init__(self, type: t.Type) -> None:
        self.type = self.enforced = type
        self._structs: dict[str | None, t.Struct] = {}
        self._members: dict[int, dict[str, t.Field]] = {}
        self._types = [type]
        for each in self._types:
            self._types += [child for child, _ in walk.children(each)]
            if isinstance(each, t.Struct):
                self._structs[each.name] = each
                self._members[id(each)] = self._by_spelling(each)

    def respell(self, value: Any) -> Any:
        return self._value(self.type, value)

    @abstractmethod
    def _value(self, type: t.Type, value: Any) -> Any: ...

    def _by_spelling(self, struct: t.Struct) -> dict[str, t.Field]:
        return {field.name: field for field in struct.fields}

    def _inside(self, type: t.Type, value: Any) -> Any:
        if isinstance(type, t.Recursion):
            type = self._structs[type.name]
        if isinstance(type, t.List) and isinstance(value, list):
            return [self._value(type.items, item) for item in value]
        if isinstance(type, t.Map) and isinstance(value, dict):
            return {key: self._value(type.values, held) for key, held in value.items()}
        if not (isinstance(type, t.Struct) and isinstance(value, dict)):
            return value
        members, respelled = self._members[id(type)], {}
        for name, held in value.items():
            field = members.get(name)
            if field is None or (field.name != name and field.name in value):
                respelled[name] = held
            else:
                respelled[field.name] = self._value(field.type, held)
        return respelled


class _Avro(Dialect):
    """Adds `{"string": "a"}` for a branch of a union, and counts for dates and times."""

    def __init__(self, type: t.Type) -> None:
        super().__init__(type)
        # A wrapper looks like an unlisted field, or like a map's one entry.
        objects = t.Struct | t.Recursion | t.Map
        self.can_pass_unread = any(isinstance(o, objects) for each in self._types for o in _branches(each))

    def _value(self, type: t.Type, value: Any) -> Any:
        if branches := _branches(type):
            type, value = self._branch(branches, value)
        if isinstance(type, values.Temporal) and isinstance(value, int) and not isinstance(value, bool):
            with suppress(ValueError):
                return values.from_count(type, value)
        return self._inside(type, value)

    def _branch(self, branches: tuple[t.Type, ...], value: Any) -> tuple[t.Type, Any]:
        holders: list[t.Type] = []
        if isinstance(value, list):
            holders = [each for each in branches if isinstance(each, t.List)]
        elif isinstance(value, dict):
            named = [self._structs[each.name] if isinstance(each, t.Recursion) else each for each in branches]
            holders = [each for each in named if isinstance(each, t.Struct | t.Map)]
            if len(value) == 1 and (wrapped := self._unwrapped(named, value)):
                return wrapped
            holders.sort(key=lambda each: -len(self._members.get(id(each), {}).keys() & value.keys()))
        elif not any(isinstance(each, t.Integer | t.Float) for each in branches):
            holders = [each for each in branches if isinstance(each, values.Temporal)]
        return (holders or branches)[0], value

    def _unwrapped(self, branches: Sequence[t.Type], value: dict[str, Any]) -> tuple[t.Type, Any] | None:
        [(name, held)] = value.items()
        if any(name in self._members.get(id(each), ()) for each in branches):
            return None
        for branch in branches:
            full_name = getattr(branch, "name", None)
            names = (full_name, full_name.rpartition(".")[2]) if full_name else None
            if name in (names or _AVRO_BRANCHES.get(branch.kind, (branch.kind,))) and (
                isinstance(held, dict) or not isinstance(branch, t.Map)
            ):
                return branch, held
        return None


def _branches(type: t.Type) -> tuple[t.Type, ...]:
    return type.options if isinstance(type, t.Union) else (type,) if type.nullable else ()


class _Protobuf(Dialect):
    """Adds lowerCamelCase names, numbers in strings, enums by number, `"1.5s"` and URL-safe base64.

    As in Protobuf's own parser, a field that is not `required` may be absent or null, and none is unlisted.
    """

    def __init__(self, type: t.Type, required: set[str]) -> None:
        super().__init__(type)
        self._required = required
        self.enforced = self._enforced(type, ROOT_PATH)

    def _enforced(self, type: t.Type, path: str) -> t.Type:
        match type:
            case t.Struct():
                fields = tuple(self._field(field, walk.member(path, field.name)) for field in type.fields)
                return type.model_copy(update={"fields": fields, "closed": True})
            case t.List():
                return type.model_copy(update={"items": self._enforced(type.items, walk.item(path))})
            case t.Map():
                return type.model_copy(update={"values": self._enforced(type.values, walk.entry(path))})
            case t.Enum():
                return walk.union_of([type, t.Integer(bits=32)])
        return type

    def _field(self, field: t.Field, path: str) -> t.Field:
        type = walk.with_null(self._enforced(field.type, path), path not in self._required)
        return t.Field(name=field.name, type=type)

    def _by_spelling(self, struct: t.Struct) -> dict[str, t.Field]:
        camel = {re.sub("_+(.?)", lambda found: found[1].upper(), f.name): f for f in struct.fields}
        return camel | super()._by_spelling(struct)

    def _value(self, type: t.Type, value: Any) -> Any:
        if not isinstance(value, str):
            return self._inside(type, value)
        match type:
            case t.Integer() | t.Float() if _NUMBER.fullmatch(value):
                return Decimal(value)
            case t.Float() if value in ("NaN", "Infinity", "-Infinity"):
                return None
            case t.Duration() if seconds := _SECONDS.fullmatch(value):
                return f"{seconds[1]}PT{seconds[2]}S"
            case t.Binary():
                return value.translate(_URL_SAFE) + "=" * (-len(value) % 4)
        return value


def dialect_of(schema: Schema) -> Dialect:
    """For an Avro or a Protobuf schema. Raises CannotConvert."""
    type = schema.to_type()[0]
    if not schema.has_message_indexes:
        return _Avro(type)
    return _Protobuf(type, {path for path, field in schema.fields().items() if field.required})
