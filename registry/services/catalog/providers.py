"""The kinds of catalog. A provider loads on its first use."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module

from registry.catalog.claims import LANCE
from registry.catalog.entities import GENERIC, KAFKA, Catalog
from registry.catalog.reads import Tree
from registry.errors import Refusal
from registry.formats.dotted import Path
from registry.log.commits import Caller
from registry.services.catalog.contents import Contents
from registry.services.core import Core

PROVIDERS = {
    GENERIC: "registry.services.catalog.logged:PROVIDER",
    LANCE: "registry.services.lance.provider:PROVIDER",
    KAFKA: "registry.services.catalog.topics:PROVIDER",
}


@dataclass(frozen=True)
class Provider:
    """`check` sees a catalog before it is created or altered, and gives it as it should be stored."""

    check: Callable[[Core, Caller, Catalog], Awaitable[Catalog]]
    open: Callable[[Core, Caller, Catalog], Contents]


def provider(name: str) -> Provider:
    if name not in PROVIDERS:
        known = ", ".join(each for each in PROVIDERS if each != KAFKA)
        raise Refusal(f"No catalog provider is called {name[:100]!r}.", f"Use one of {known}.")
    module, _, attribute = PROVIDERS[name].partition(":")
    found: Provider = getattr(import_module(module), attribute)
    return found


async def contents_of(core: Core, caller: Caller, path: Path) -> Contents:
    catalog = await core.read(lambda state: Tree(state).catalog(path[0]))
    return provider(catalog.provider).open(core, caller, catalog)
