"""JSON Schema, drafts 4 to 2020-12."""

from registry.formats.json_schema.schema import JsonSchema

__all__ = ["JsonSchema"]
