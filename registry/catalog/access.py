"""What grants call a table, and everything below a catalog or a namespace."""

from registry import visibility
from registry.formats.dotted import Path, join
from registry.rights import Privilege, Resource, Rights


def resource(path: Path) -> Resource:
    return Resource("table", join(path))


def under(path: Path) -> Resource:
    return Resource("table", join(path) + ".")


def may_see(rights: Rights, container: Path) -> bool:
    return visibility.may_see(rights, "namespace", join(container))


def require_sight(rights: Rights, container: Path) -> None:
    if not may_see(rights, container):
        rights.require_all_under(Privilege.READ, under(container))
