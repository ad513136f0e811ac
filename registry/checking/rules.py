"""Which rules of a Confluent rule set the validator enforces. A schema without any costs nothing here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from registry.alerts.findings import RULE_NOT_ENFORCED, Stall
from registry.formats.base import Schema
from registry.subjects.contract import Rule
from registry.subjects.entities import StoredSchema

if TYPE_CHECKING:
    from registry.payloads.conditions.judging import Conditions

NAMED_RULES = 5


@dataclass(frozen=True)
class Enforced:
    conditions: "Conditions"
    notice: Stall | None  # about the conditions that cannot be enforced


def has_conditions(stored: StoredSchema) -> bool:
    return any(map(_is_enforced, _on_write(stored)))


def enforced(stored: StoredSchema, schema: Schema) -> Enforced:
    """For a schema that `has_conditions`.

    A topic holds what the last transform gave, so an earlier condition cannot be held to what that changes.
    """
    from registry.payloads.conditions.judging import Condition, Conditions

    rules, wanted, left_out = _on_write(stored), [], {}
    for index, rule in enumerate(rules):
        if not _is_enforced(rule):
            continue
        later = [each for each in rules[index + 1 :] if each.kind != "CONDITION"]
        if whole := next((it for it in later if not it.tags or _type(it) in ("CEL", "JSONATA")), None):
            left_out[rule.name or ""] = f'it is about the record before "{whole.name}" transforms it'
            continue
        changed = frozenset(tag for each in later for tag in each.tags or ())
        of_fields, tags = _type(rule) == "CEL_FIELD", frozenset(rule.tags or ())
        wanted.append(Condition(rule.name or "", rule.expr or "", of_fields, tags, changed))
    conditions = Conditions(wanted, (stored.metadata and stored.metadata.tags) or {}, schema)
    whys = [f'"{name}": {why}' for name, why in (left_out | conditions.unusable).items()]
    reason = (
        f"Schema id {stored.id} has rules that are left to its producers. {'; '.join(whys[:NAMED_RULES])}."
    )
    return Enforced(conditions, Stall(kind=RULE_NOT_ENFORCED, reason=reason) if whys else None)


def _on_write(stored: StoredSchema) -> list[Rule]:
    if stored.rule_set is None or stored.rule_set.enable_at == "NONE":
        return []
    rules = stored.rule_set.domain_rules or []
    return [rule for rule in rules if not rule.disabled and rule.mode in (None, "WRITE", "WRITEREAD")]


def _is_enforced(rule: Rule) -> bool:
    """Of two actions, the first is for writing."""
    is_ignored = (rule.on_failure or "").partition(",")[0] == "NONE"
    return (
        rule.kind == "CONDITION"
        and _type(rule) in ("CEL", "CEL_FIELD")
        and bool(rule.expr)
        and not is_ignored
    )


def _type(rule: Rule) -> str:
    return (rule.type or "").upper()
