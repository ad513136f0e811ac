"""A contract file written from sample records. Every record that was counted is valid against it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from registry.errors import Refusal
from registry.formats import json_text
from registry.formats.convert import convert
from registry.formats.types import model as t
from registry.payloads.inference import common_type, settled


class NothingToInfer(Refusal):
    pass


@dataclass(frozen=True)
class Inferred:
    """`skipped` counts what could not be read as a record."""

    config: str
    records: int
    skipped: int


class JsonSamples:
    """Gives the values of those texts that are JSON, and counts both kinds."""

    def __init__(self, texts: Iterable[bytes | None]) -> None:
        self._texts = texts
        self.records = self.skipped = 0

    def __iter__(self) -> Iterator[Any]:
        for text in self._texts:
            try:
                value = msgspec.json.decode(text or b"")
            except (msgspec.DecodeError, ValueError, RecursionError):
                self.skipped += 1
            else:
                self.records += 1
                yield value


def from_json(texts: Iterable[bytes | None], name: str) -> Inferred:
    samples = JsonSamples(texts)
    type_ = common_type(samples)
    if not samples.records:
        raise NothingToInfer(
            f"None of the {samples.skipped:,} records is plain JSON."
            if samples.skipped
            else "There are no records.",
            "A schema is inferred from JSON, or a CSV file. For XML, write a column list; framed records "
            "name a registered schema already.",
        )
    return Inferred(contract_text(type_, name), samples.records, samples.skipped)


def contract_text(type_: t.Type, name: str) -> str:
    """A column list where the records are objects with named fields, and else a JSON Schema."""
    type_ = settled(type_)
    is_table = isinstance(type_, t.Struct) and not type_.nullable
    spec = convert(type_, "columns" if is_table else "json-schema", name).text
    lines = [
        *([] if is_table else ["# For plain records, apply this with --payload json."]),
        "meta:",
        f"  name: {json_text.dump(name)}",
        '  version: "1.0"',
        f"  schema-provider: {'column' if is_table else 'json-schema'}",
        "spec: |",
        *(f"  {line}" for line in spec.removesuffix("\n").split("\n")),
    ]
    return "\n".join([*lines, ""])
