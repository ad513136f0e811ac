"""Which functions may give another answer for the same row. DuckDB's own catalog and parser say so."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import Any

import duckdb

from registry.sql.engine import locked_connection

# The catalog has one mark for these and for all that depends on the time zone, which a recording fixes.
_OF_THE_SESSION = {"current_schemas", "current_setting", "getvariable", "in_search_path", "version"}
_KEYWORDS = {"localtime", "localtimestamp", "session_user", "user"}  # these, and current_*, need no brackets


def volatile_call(connection: duckdb.DuckDBPyConnection, query: str) -> str | None:
    """The name of the first such function in `query`, whose columns all name their table."""
    volatile, macros = _catalog()
    seen = set()
    pending: list[tuple[str | None, str]] = [(None, query)]
    while pending:
        written, text = pending.pop()
        [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [text]).fetchall()
        for node in _nodes(json.loads(tree)):
            name = str(node.get("function_name") or ".".join(node.get("column_names", ()))).lower()
            if node.get("class") == "COLUMN_REF":
                if name in _KEYWORDS or name.startswith("current_"):
                    return written or name
            elif (
                name in volatile or _is_age_today(name, node) or (written and node.get("class") == "SUBQUERY")
            ):
                return written or name
            elif name not in seen:
                seen.add(name)
                pending += [(written or name, f"SELECT {body}") for body in macros.get(name, ())]
    return None


def _is_age_today(name: str, call: dict[str, Any]) -> bool:
    return name == "age" and len(call.get("arguments") or call.get("children") or ()) < 2


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node


@cache
def _catalog() -> tuple[set[str], dict[str, list[str]]]:
    with closing(locked_connection()) as connection:
        functions = connection.execute(
            "SELECT function_name, stability, len(parameters), macro_definition FROM duckdb_functions() "
            "WHERE function_type IN ('scalar', 'macro')"
        ).fetchall()
    volatile = set(_OF_THE_SESSION)
    macros: dict[str, list[str]] = {}
    for name, stability, parameters, body in functions:
        if stability == "VOLATILE" or (stability == "CONSISTENT_WITHIN_QUERY" and not parameters):
            volatile.add(name)
        elif body:
            macros.setdefault(name, []).append(body)
    return volatile, macros
