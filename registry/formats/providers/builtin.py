"""The providers of column lists and of the formats that are stored as they are written."""

from typing import Any

from registry.formats import columns, json_text, yaml_text
from registry.formats.providers.base import Provided, provided_type
from registry.formats.yaml_text import Items, Node, Pairs

# Keys whose values are text even when they look like numbers or null, and keys whose values are data.
_TEXT_KEYS = frozenset(
    [
        "type",
        "items",
        "values",
        "name",
        "namespace",
        "doc",
        "symbols",
        "aliases",
        "title",
        "description",
        "pattern",
        "required",
    ]
)
_DATA_KEYS = frozenset(("default", "const", "enum", "examples"))


def column(spec: str, name: str) -> Provided:
    return provided_type(columns.to_type(spec), name)


def avro(spec: str, name: str) -> Provided:
    return Provided("AVRO", as_json(spec))


def json_schema(spec: str, name: str) -> Provided:
    return Provided("JSON", as_json(spec))


def protobuf(spec: str, name: str) -> Provided:
    return Provided("PROTOBUF", spec)


def as_json(spec: str) -> str:
    """JSON is left as written, mistakes too, for its own parser to judge. Anything else is YAML."""
    return (
        spec
        if yaml_text.STARTS_LIKE_JSON.match(spec)
        else json_text.dump(_value(yaml_text.document(spec), "type"))
    )


def _value(node: Node, key: str) -> Any:
    if key in _DATA_KEYS:
        return yaml_text.value_of(node)
    if isinstance(node, Items):
        return [_value(item, key) for item in node.items]
    if isinstance(node, Pairs):
        named_by_user = key in ("properties", "$defs", "definitions")
        return {name: _value(value, "" if named_by_user else name) for name, value in node.values.items()}
    value = yaml_text.value_of(node)
    return node.text if key in _TEXT_KEYS and not isinstance(value, bool) else value
