"""Arrow's many layouts as a few, and its arrays as plain JSON values. Arrays must be valid."""

from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any
from uuid import UUID

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from registry.formats.base import ROOT_PATH
from registry.formats.types import model as t
from registry.formats.types import values, walk

_DAY_MS = 86_400_000


def decoded(array: Any) -> Any:
    """Without a dictionary's or a run's encoding."""
    if pa.types.is_run_end_encoded(array.type):
        return pc.run_end_decode(array)
    if not pa.types.is_dictionary(array.type):
        return array
    words = array.dictionary
    if pa.types.is_string_view(words.type) or pa.types.is_binary_view(words.type):  # `take` knows no views
        words = words.cast(pa.large_string() if pa.types.is_string_view(words.type) else pa.large_binary())
    return words.take(array.indices)


def as_lists(array: Any) -> Any:
    """A map as lists of entries. Lists stay as they are."""
    return array.view(pa.list_(array.type.field(0))) if pa.types.is_map(array.type) else array


def union_members(array: Any) -> Iterator[tuple[Any, Any]]:
    """For each option, the positions that hold it and their values."""
    size, buffers, start = len(array), array.buffers(), array.offset
    codes = pa.Array.from_buffers(pa.int8(), size, [None, buffers[1]], offset=start)
    for index, code in enumerate(array.type.type_codes):
        places = positions = pc.indices_nonzero(pc.equal(codes, code))
        if array.type.mode == "dense":
            places = pa.Array.from_buffers(pa.int32(), size, [None, buffers[2]], offset=start).take(positions)
        yield positions, array.field(index).take(places)


def to_plain(array: Any, path: str = ROOT_PATH, omitted_if_null: Collection[str] = ()) -> list[Any]:
    """Decimals are Decimal. `omitted_if_null` has the paths of fields for which null means absent."""
    array = decoded(array)
    type = array.type
    if isinstance(type, pa.BaseExtensionType):
        convert = _EXTENSIONS.get(type.extension_name)
        if convert is None:
            return to_plain(array.storage, path, omitted_if_null)
        return [None if each is None else convert(each) for each in array.storage.to_pylist()]
    if pa.types.is_struct(type):
        return _structs(array, path, omitted_if_null)
    if pa.types.is_union(type):
        found: list[Any] = [None] * len(array)
        for positions, child in union_members(array):
            for position, value in zip(
                positions.to_pylist(), to_plain(child, path, omitted_if_null), strict=True
            ):
                found[position] = value
        return found
    if pa.types.is_nested(type):
        return _lists(array, path, omitted_if_null)
    if pa.types.is_temporal(type) and not pa.types.is_interval(type):
        counts = array.view(pa.int32() if type.bit_width == 32 else pa.int64()).to_pylist()
        return _moments(type, counts)
    if pa.types.is_float16(type):
        array = array.cast(pa.float64())
    found = array.to_pylist()
    if pa.types.is_interval(type):
        names = ("months", "days", "nanoseconds")
        return [None if each is None else dict(zip(names, each, strict=True)) for each in found]
    if "binary" in str(type):
        return [None if each is None else values.from_bytes(each) for each in found]
    return found


def _structs(array: Any, path: str, omitted_if_null: Collection[str]) -> list[Any]:
    rows: list[Any] = [{} for _ in range(len(array))]
    for field, child in zip(array.type, array.flatten(), strict=True):
        name, at = field.name, walk.member(path, field.name)
        keeps_null = at not in omitted_if_null
        for row, value in zip(rows, to_plain(child, at, omitted_if_null), strict=True):
            if keeps_null or value is not None:
                row[name] = value
    if not array.null_count:
        return rows
    return [
        row if is_valid else None for row, is_valid in zip(rows, array.is_valid().to_pylist(), strict=True)
    ]


def _lists(array: Any, path: str, omitted_if_null: Collection[str]) -> list[Any]:
    lists = as_lists(array)
    lengths = pc.list_value_length(lists).to_pylist()
    if not pa.types.is_map(array.type):
        items = iter(to_plain(lists.flatten(), walk.item(path), omitted_if_null))
        return [None if length is None else list(islice(items, length)) for length in lengths]
    keys, held = (to_plain(part, walk.entry(path), omitted_if_null) for part in lists.flatten().flatten())
    entries = zip(map(_key, keys), held, strict=True)
    return [None if length is None else dict(islice(entries, length)) for length in lengths]


def _key(key: Any) -> str:
    return str(key) if isinstance(key, str | Decimal) else msgspec.json.encode(key).decode()


def _moments(type: Any, counts: list[int | None]) -> list[Any]:
    if pa.types.is_duration(type):
        scale = -values.UNIT_DIGITS[type.unit]
        return [None if n is None else f"{'-' * (n < 0)}PT{Decimal(f'{abs(n)}E{scale}'):f}S" for n in counts]
    temporal: values.Temporal = t.Date()
    if pa.types.is_timestamp(type):
        temporal = t.Timestamp(unit=type.unit, instant=type.tz is not None)
    elif pa.types.is_time(type):
        temporal = t.Time(unit=type.unit)
    per_unit = _DAY_MS if pa.types.is_date64(type) else 1
    return [None if count is None else _moment(temporal, count // per_unit) for count in counts]


def _moment(type: values.Temporal, count: int) -> str | int:
    try:
        return values.from_count(type, count)
    except ValueError:  # beyond the year 9999
        return count


def _uuid(raw: bytes) -> str:
    return str(UUID(bytes=raw))


def _json(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


_EXTENSIONS: dict[str, Callable[[Any], Any]] = {"arrow.uuid": _uuid, "arrow.json": _json, "arrow.bool8": bool}
