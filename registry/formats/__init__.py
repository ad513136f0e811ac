"""Schema languages, one folder each. A format's libraries load on its first use."""

from functools import lru_cache
from importlib import import_module

from registry.formats.base import MAX_SCHEMA_BYTES, InvalidSchema, Schema, Source

FORMATS = {
    "AVRO": "registry.formats.avro:AvroSchema",
    "JSON": "registry.formats.json_schema:JsonSchema",
    "PROTOBUF": "registry.formats.protobuf:ProtobufSchema",
}


class SchemaTooLarge(InvalidSchema):
    pass


def schema_class(format_name: str) -> type[Schema]:
    if format_name not in FORMATS:
        raise InvalidSchema(f"Unknown schema type {format_name!r}.", f"Use one of {', '.join(FORMATS)}.")
    module, _, name = FORMATS[format_name].partition(":")
    found: type[Schema] = getattr(import_module(module), name)
    return found


@lru_cache(maxsize=512)
def parse(source: Source) -> Schema:
    _require_size(source.text, "The schema")
    if not source.text.strip():
        raise InvalidSchema("The schema is empty.")
    schema = schema_class(source.format).parse(source)
    # The canonical text is what is stored, and it must pass the same checks when it is read again.
    _require_size(schema.canonical, "In canonical form the schema")
    if not schema.canonical.strip():
        raise InvalidSchema("The schema is empty but for comments.")
    return schema


def _require_size(text: str, what: str) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise InvalidSchema(
            f"{what} is not valid Unicode: it has a lone surrogate at character {error.start}.",
            "Save it as UTF-8.",
        ) from None
    if size > MAX_SCHEMA_BYTES:
        raise SchemaTooLarge(
            f"{what} has {size:,} bytes, and the limit is {MAX_SCHEMA_BYTES:,}.",
            "Split it into several schemas joined by references.",
        )
