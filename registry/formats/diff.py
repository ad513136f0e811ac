"""What differs between two schemas, field by field. Commands and alerts show the same."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from registry.formats.base import Field, Schema
from registry.formats.types.walk import CannotConvert


@dataclass(frozen=True, slots=True)
class FieldDiff:
    path: str
    change: Literal["added", "removed", "changed"]
    before: Field | None
    after: Field | None


def fields_of(schema: Schema, *, as_columns: bool) -> dict[str, Field]:
    """In the words of a column list, or else in the format's own."""
    if as_columns:
        from registry.formats import columns

        with suppress(CannotConvert):
            return columns.fields(schema.to_type()[0])
    return schema.fields()


def diff(old: Schema, new: Schema, *, as_columns: bool) -> list[FieldDiff]:
    """Two formats are compared in the words of columns."""
    as_columns = as_columns or type(old) is not type(new)
    return diff_fields(fields_of(old, as_columns=as_columns), fields_of(new, as_columns=as_columns))


def diff_fields(before: dict[str, Field], after: dict[str, Field]) -> list[FieldDiff]:
    """Removals first, since they matter most."""
    return [
        *(FieldDiff(path, "removed", field, None) for path, field in before.items() if path not in after),
        *(
            FieldDiff(path, "changed", before[path], field)
            for path, field in after.items()
            if before.get(path, field) != field
        ),
        *(FieldDiff(path, "added", None, field) for path, field in after.items() if path not in before),
    ]
