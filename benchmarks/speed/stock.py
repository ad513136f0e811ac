"""The versions that a registry holds before it is measured, the same for ours and for Karapace."""

import json
import secrets
from functools import cache
from typing import Any, NamedTuple

from benchmarks.speed.asking import Ask
from benchmarks.speed.measure import order_schema

LARGE, SMALL = 100_000, 10_000
LONG, SHORT = 1000, 10  # versions in the first subject, and in each of the others


class Stocked(NamedTuple):
    subject: str
    version: int
    id: int

    @property
    def schema(self) -> dict[str, Any]:
        return _order() | {"name": self.subject, "doc": f"Revision {self.version}"}

    @property
    def text(self) -> str:
        return json.dumps(self.schema, separators=(",", ":"))

    def by_id(self) -> Ask:
        return Ask(f"/schemas/ids/{self.id}", {"schema": self.schema})

    def as_latest(self) -> Ask:
        return Ask(f"/subjects/{self.subject}/versions/latest", self._asdict() | {"schema": self.schema})

    def looked_up(self, padding: int = 0) -> Ask:
        """With another `padding`, the same schema is a text that the registry has not seen."""
        return Ask(f"/subjects/{self.subject}", self._asdict(), _body(self.schema, padding))

    def registered_again(self, padding: int = 0) -> Ask:
        return Ask(f"/subjects/{self.subject}/versions", {"id": self.id}, _body(self.schema, padding))


def stocked(number: int) -> Stocked:
    """Ids count down, so that stock added later meets no id that a registry has given out meanwhile."""
    if number < LONG:
        return Stocked("Long", number + 1, LARGE - number)
    return Stocked(f"Order{number // SHORT:05}", number % SHORT + 1, LARGE - number)


def new_schema() -> Ask:
    """In a subject of its own."""
    name = f"New{secrets.token_hex(8)}"
    return Ask(f"/subjects/{name}/versions", body=_body(_order() | {"name": name}))


@cache
def _order() -> dict[str, Any]:
    return dict(json.loads(order_schema()))


def _body(schema: dict[str, Any], padding: int = 0) -> bytes:
    return json.dumps({"schema": json.dumps(schema) + " " * padding}).encode()
