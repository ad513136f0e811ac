"""Who depends on what. Delete guards read only these keys, so no concept needs to know another."""

from collections.abc import Iterator

from registry.views.state import Record, State
from registry.views.table import Model, Table


class Use(Model):
    """The dependent. A dormant one is soft-deleted, and blocks only a permanent delete."""

    kind: str
    name: str
    version: int | None = None
    dormant: bool = False

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"' + (f" version {self.version}" if self.version else "")


USES = Table("uses", Use)


def start_using(target: bytes, dependent: bytes, use: Use) -> Record:
    return USES.put(target.decode(), dependent.decode(), value=use)


def stop_using(target: bytes, dependent: bytes) -> Record:
    return USES.delete(target.decode(), dependent.decode())


def users_of(state: State, target: bytes, after: bytes | None = None) -> Iterator[Use]:
    """In the order of the dependents' keys, starting past `after`."""
    return USES.scan(state, target.decode(), after=after.decode() if after else None)
