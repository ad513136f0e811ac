"""Reads a batch of records, in any format and writer version, as one Arrow table of given columns.

Each record is read with the schema that wrote it, so a decimal keeps its own scale. A record that cannot be
read, or does not fit the columns, is reported and never guessed at.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from registry.formats.avro import AvroSchema
from registry.formats.base import ROOT_PATH, BadPayload, InvalidSchema, Schema
from registry.formats.json_schema import JsonSchema
from registry.formats.providers.base import Payload
from registry.formats.types import model as t
from registry.payloads import framing
from registry.payloads.dialects import dialect_of
from registry.payloads.framed import MAX_CACHED, FramedPayloads
from registry.payloads.framing import ID_BYTES, Headers, Part, SchemaRef
from registry.payloads.plain import PlainPayloads
from registry.payloads.values import UnsuitablePayload
from registry.sql import avro_batches
from registry.sql.cells import Spellings, row_converter
from registry.sql.columns import Column, arrow_schema
from registry.sql.encoding import avro_names

_MIN_BATCH = 16  # fewer records are read faster one at a time
_parse_exact = msgspec.json.Decoder(float_hook=Decimal).decode


@dataclass(frozen=True)
class Rows:
    table: pa.Table  # in the order of the records
    origins: Any  # numpy int64: for each row, the number of its record; an Arrow or Parquet record has many
    failures: dict[int, BadPayload]  # by the number of the record, none of whose rows is in the table


def former_names(schema: Schema) -> dict[str, list[str]]:
    """What earlier versions called the fields, as far as Avro's aliases say."""
    members = schema.root.members if isinstance(schema, AvroSchema) else {}
    return {name: member.aliases for name, member in members.items() if member.aliases}


class _Writer:
    """How the values of one schema become rows."""

    def __init__(self, schema: Schema, columns: Sequence[Column], spellings: Spellings) -> None:
        self.schema = schema
        self._columns = columns
        written: t.Type | None = None
        with suppress(InvalidSchema):
            written = schema.to_type()[0]
        self._is_bare = not isinstance(written, t.Struct | None) and all(c.name == "value" for c in columns)
        if written and self._is_bare:
            written = t.Struct(fields=(t.Field(name="value", type=written),))
        self._convert = row_converter(columns, written, spellings)
        members = schema.root.members if isinstance(schema, AvroSchema) else {}
        self._by_field = {}
        for column in columns:
            if own := [name for name in (column.name, *spellings[column.name]) if name in members]:
                self._by_field[own[0]] = column
        self._absent = [column for column in columns if column not in self._by_field.values()]
        self._reads_batches = isinstance(schema, AvroSchema) and avro_batches.can_read(
            schema.root, self._by_field
        )

    def row(self, value: Any) -> list[Any]:
        if self._is_bare:
            return self._convert({"value": value})
        if not isinstance(value, dict):
            raise BadPayload(ROOT_PATH, "wrong_type", "The value is no record, so it has no columns.")
        return self._convert(value)

    def batch(self, datums: Sequence[bytes], start: int) -> tuple[pa.Table, Any] | None:
        """The rows that could be read at once, and a mask of the datums that they are from."""
        if not self._reads_batches or len(datums) < _MIN_BATCH:
            return None
        assert isinstance(self.schema, AvroSchema)
        schema = arrow_schema(self._columns)
        try:
            arrays, doubtful = avro_batches.read_batch(self.schema.root, self._by_field, datums, start)
            for column, cell in zip(self._absent, row_converter(self._absent, None, {})({}), strict=True):
                arrays[column.name] = pa.repeat(pa.scalar(cell, schema.field(column.name).type), len(datums))
        except (pa.ArrowInvalid, pa.ArrowIndexError, BadPayload):
            return None
        table = pa.table([arrays[name] for name in schema.names], schema)
        return (table.filter(~doubtful) if doubtful.any() else table), ~doubtful


class RowReader(ABC):
    """With no columns, the table has none and no length: count `origins`. One thread at a time."""

    def __init__(self, columns: Sequence[Column], former: Spellings | None) -> None:
        self.columns = tuple(columns)
        self._schema = arrow_schema(columns)
        self._spellings = {
            column.name: [own, *(former or {}).get(column.name, ())]
            for column, own in zip(columns, avro_names(columns), strict=True)
        }
        self._writers: dict[Schema, _Writer] = {}

    def read(self, values: Sequence[bytes], headers: Sequence[Headers | None] | None = None) -> Rows:
        """A null value is the caller's to handle. `headers` matter only where they name the schema."""
        tables, origins = [], []
        unread = np.ones(len(values), bool)
        for writer, numbers, start in self._alike(values, headers):
            datums = values if len(numbers) == len(values) else [values[n] for n in numbers.tolist()]
            if batch := writer.batch(datums, start):
                tables.append(batch[0])
                origins.append(numbers[batch[1]])
                unread[origins[-1]] = False
        rows, single, failures = [], [], {}
        for number in np.flatnonzero(unread).tolist():
            try:
                found = self._rows(values[number], headers[number] if headers else None)
            except BadPayload as error:
                failures[number] = error.with_traceback(None)
            else:
                rows += found
                single += [number] * len(found)
        if rows or not tables:
            arrays = [pa.array([row[n] for row in rows], type) for n, type in enumerate(self._schema.types)]
            tables.append(pa.table(arrays, self._schema))
            origins.append(np.array(single, np.int64))
        if len(tables) == 1:
            return Rows(tables[0], origins[0], failures)
        joined = np.concatenate(origins)
        order = np.argsort(joined, kind="stable")
        table = pa.concat_tables(tables)
        return Rows(table.take(order) if self.columns else table, joined[order], failures)

    def _writer(self, schema: Schema) -> _Writer:
        if schema not in self._writers:
            if len(self._writers) >= MAX_CACHED:
                self._writers.clear()
            self._writers[schema] = _Writer(schema, self.columns, self._spellings)
        return self._writers[schema]

    @abstractmethod
    def _alike(
        self, values: Sequence[bytes], headers: Sequence[Headers | None] | None
    ) -> list[tuple[_Writer, Any, int]]:
        """The numbers of records that seem to share a writer, and where in each the datum starts."""

    @abstractmethod
    def _rows(self, value: bytes, headers: Headers | None) -> list[list[Any]]: ...


class FramedRows(RowReader):
    """`resolve` raises BadPayload for a schema that is not known; its other errors pass through."""

    def __init__(
        self,
        columns: Sequence[Column],
        resolve: Callable[[SchemaRef], Schema],
        *,
        part: Part = "value",
        former: Spellings | None = None,
    ) -> None:
        super().__init__(columns, former)
        self._resolve = resolve
        self._header = framing.header_name(part)
        self._schemas: dict[SchemaRef, Schema] = {}
        self._payloads = FramedPayloads(self._schema_of, part=part)

    def _schema_of(self, ref: SchemaRef) -> Schema:
        if ref not in self._schemas:
            self._schemas[ref] = self._resolve(ref)
        return self._schemas[ref]

    def _alike(
        self, values: Sequence[bytes], headers: Sequence[Headers | None] | None
    ) -> list[tuple[_Writer, Any, int]]:
        frames = [(value[:ID_BYTES], ID_BYTES) for value in values]
        for number, own in enumerate(headers or ()):
            if own and (named := framing.last_header(own, self._header)) is not None:
                frames[number] = (named, 0)
        groups: dict[tuple[bytes, int], Any] = {}
        if frames and frames.count(frames[0]) == len(frames):
            groups[frames[0]] = np.arange(len(frames))
        else:
            for number, frame in enumerate(frames):
                groups.setdefault(frame, []).append(number)
        found = []
        for (named, start), numbers in groups.items():
            with suppress(BadPayload):
                ref, size = framing.read_frame(named, "value")
                if size == len(named) and len(numbers) >= _MIN_BATCH:
                    found.append((self._writer(self._schema_of(ref)), np.asarray(numbers), start))
        return found

    def _rows(self, value: bytes, headers: Headers | None) -> list[list[Any]]:
        writer = self._writer(self._schema_of(self._payloads.check(value, headers)))
        if not isinstance(writer.schema, JsonSchema):
            return [writer.row(self._payloads.decode(value, headers))]
        is_bare = headers and framing.last_header(headers, self._header) is not None
        return [writer.row(_exact_json(value if is_bare else value[framing.read_frame(value, "").size :]))]


class _Version:
    def __init__(self, schema: Schema, encoding: Payload, part: Part) -> None:
        self.schema = schema
        self._encoding = encoding
        self._part = part

    def values(self, data: bytes) -> list[Any]:
        if self._encoding != "json":
            value: Any = self._payloads.decode(data)
            return list(value) if self._encoding in ("arrow", "parquet") else [value]
        self._payloads.check(data)
        return [self._respell(_exact_json(data))]

    @cached_property
    def _payloads(self) -> PlainPayloads:
        try:
            return PlainPayloads(self.schema, self._encoding, part=self._part)
        except UnsuitablePayload as flaw:
            raise BadPayload(ROOT_PATH, "unusable_schema", str(flaw)) from None

    @cached_property
    def _respell(self) -> Callable[[Any], Any]:
        return (
            (lambda value: value) if isinstance(self.schema, JsonSchema) else dialect_of(self.schema).respell
        )


class PlainRows(RowReader):
    """A record names no schema, so the first of `schemas` that allows it reads it. List the newest first."""

    def __init__(
        self,
        columns: Sequence[Column],
        schemas: Sequence[Schema],
        encoding: Payload,
        *,
        part: Part = "value",
        former: Spellings | None = None,
    ) -> None:
        super().__init__(columns, former)
        self._versions = [_Version(schema, encoding, part) for schema in schemas]
        self._encoding = encoding

    def _alike(
        self, values: Sequence[bytes], headers: Sequence[Headers | None] | None
    ) -> list[tuple[_Writer, Any, int]]:
        newest = self._versions[:1] if self._encoding == "avro" else []
        return [(self._writer(version.schema), np.arange(len(values)), 0) for version in newest]

    def _rows(self, value: bytes, headers: Headers | None) -> list[list[Any]]:
        refusals = []
        for version in self._versions:
            try:
                found = version.values(value)
            except BadPayload as error:
                refusals.append(error)
            else:
                return list(map(self._writer(version.schema).row, found))
        raise refusals[0] if refusals else BadPayload(ROOT_PATH, "unknown_schema", "No version is left.")


def _exact_json(text: bytes) -> Any:
    try:
        return _parse_exact(text)
    except ArithmeticError:
        raise BadPayload(ROOT_PATH, "number_too_large", "A number has too large an exponent.") from None
