"""Runs conditions as Confluent's serializers do when they write."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, cast

from registry.formats.base import ROOT_PATH, BadPayload, Check, Schema
from registry.formats.providers.base import Payload
from registry.payloads.conditions.messages import Leaf, Messages, messages_of
from registry.payloads.expressions import Expression, Failed, InvalidExpression, Language
from registry.payloads.faults import broken_rule
from registry.payloads.plain import PlainPayloads
from registry.payloads.writing import datum_writer, to_json

_OF_MESSAGES = ("message", "now")
_OF_FIELDS = (*_OF_MESSAGES, "value", "name", "fullName", "typeName", "tags")
_WILDCARDS = {"**": ".*", "*": "[^.]*", "?": "[^.]"}


@dataclass(frozen=True)
class Condition:
    """`changed_later` has the tags of fields that a later rule rewrites, such as by encrypting them."""

    name: str
    expression: str
    of_fields: bool
    tags: frozenset[str] = frozenset()
    changed_later: frozenset[str] = frozenset()


class _Test:
    def __init__(self, condition: Condition, language: Language) -> None:
        self.condition = condition
        guard, semicolon, rest = condition.expression.partition(";")
        self._guard = Expression(language, guard) if semicolon and guard.strip() else None
        self._check = Expression(language, rest if semicolon else guard)
        self._needs_time = any("now" in each.reads for each in (self._guard, self._check) if each)
        self.words = frozenset(re.findall(r"\w+", condition.expression))

    def run(self, path: str, message: Any, *more: Any) -> None:
        values = (message, datetime.now(UTC) if self._needs_time else None, *more)
        condition = self.condition
        try:
            if self._guard and not self._guard.evaluate(*values):
                return
            result = self._check.evaluate(*values)
        except Failed as error:
            raise broken_rule(condition.name, condition.expression, path, error.message) from None
        if result is False or not (result or condition.of_fields):
            raise broken_rule(condition.name, condition.expression, path)


class Conditions:
    """Checks take bytes that have passed the schema, and raise only BadPayload.

    `tags` are those of the schema's metadata, by pattern. `unusable` says, by name, why a rule is left out.
    """

    def __init__(
        self, conditions: Sequence[Condition], tags: Mapping[str, Sequence[str]], schema: Schema
    ) -> None:
        self.unusable: dict[str, str] = {}
        self._schema = schema
        self._messages: Messages = messages_of(schema)
        self._patterns = [(_pattern(name), frozenset(its)) for name, its in tags.items()]
        self._listed_tags = lru_cache(maxsize=4096)(self._find_tags)
        self._tests = []
        languages = {
            of_fields: Language(names, one_number=False, pool=self._messages.pool)
            for of_fields, names in ((False, _OF_MESSAGES), (True, _OF_FIELDS))
        }
        for condition in conditions:
            try:
                self._tests.append(_Test(condition, languages[condition.of_fields]))
            except InvalidExpression as error:
                self.unusable[condition.name] = error.message
        self._needs_leaves = any(
            test.condition.of_fields or test.condition.changed_later for test in self._tests
        )
        self._plain: dict[Payload, tuple[PlainPayloads, Any]] = {}

    def after_schema(self) -> Schema:
        """Stands in for the schema where only its checks are used, and adds the conditions to each."""
        return cast(Schema, _Checks(self._schema, self))

    def check_plain(self, data: bytes, payload: Payload) -> None:
        """Text and rows are first written in the schema's encoding, so that a rule sees its usual types."""
        if payload in ("avro", "protobuf") or (payload == "json" and self._messages.is_json):
            return self.check_datum(data, 0, ())
        if payload not in self._plain:
            write = to_json if self._messages.is_json else datum_writer(self._schema)
            self._plain[payload] = PlainPayloads(self._schema, payload), write
        plain, write = self._plain[payload]
        value: Any = plain.decode(data)
        has_rows = payload in ("arrow", "parquet")
        for number, row in enumerate(value if has_rows else [value]):
            try:
                self.check_datum(write(row), 0, ())
            except (ValueError, TypeError, KeyError, ArithmeticError) as error:
                reason = f"The record cannot be shown to its rules: {str(error)[:300]}."
                raise BadPayload(ROOT_PATH, "unwritable", reason) from None
            except BadPayload as error:
                if has_rows:
                    error.path = f"[{number}]" + ("" if error.path == ROOT_PATH else f".{error.path}")
                raise
        return None

    def check_datum(self, data: bytes, start: int, indexes: tuple[int, ...]) -> None:
        message = self._messages.read(data, start, indexes)
        leaves = self._messages.leaves(message) if self._needs_leaves else ()
        tagged: list[tuple[Leaf, frozenset[str]]] = [
            (leaf, leaf.tags | self._listed_tags(leaf.full_name)) for leaf in leaves
        ]
        for test in self._tests:
            condition = test.condition
            changed = {leaf.name for leaf, tags in tagged if tags & condition.changed_later}
            if not condition.of_fields:
                if not changed & test.words:
                    test.run(ROOT_PATH, message)
                continue
            for leaf, tags in tagged:
                is_meant = leaf.is_judged and (not condition.tags or condition.tags & tags)
                if is_meant and not tags & condition.changed_later:
                    more = (leaf.value, leaf.name, leaf.full_name, leaf.type_name, sorted(tags))
                    test.run(leaf.path, leaf.holder, *more)

    def _find_tags(self, full_name: str) -> frozenset[str]:
        return frozenset().union(*(tags for pattern, tags in self._patterns if pattern(full_name)))


class _Checks:
    def __init__(self, schema: Schema, conditions: Conditions) -> None:
        self.has_message_indexes = schema.has_message_indexes
        self._schema = schema
        self._conditions = conditions

    def checker(self, message_indexes: tuple[int, ...] = ()) -> Check:
        check_schema = self._schema.checker(message_indexes)

        def check(data: bytes, start: int) -> None:
            check_schema(data, start)
            self._conditions.check_datum(data, start, message_indexes)

        return check


def _pattern(text: str) -> Any:
    """On RE2, by way of CEL, since a pattern of many stars would take Python's own engine for ever."""
    pieces = re.findall(r"\*\*|.", text.replace("**.*", "**"), re.DOTALL)
    regex = "".join(_WILDCARDS.get(piece) or f"\\x{{{ord(piece):x}}}" for piece in pieces)
    return lambda name: _matches().evaluate(name, f"^{regex}$")


@lru_cache(maxsize=1)
def _matches() -> Expression:
    return Expression(Language(("name", "regex"), one_number=False), "name.matches(regex)")
