"""Lance datasets change without the registry being told. This tells it."""

from registry.api.routes import Policy, Routes, TheCaller, TheCore
from registry.catalog.entities import Done
from registry.services.lance import history

routes = Routes("catalog")


@routes("POST /v1/tables/{table:name}/refresh", Policy.WRITE)
async def refresh_table(core: TheCore, caller: TheCaller, table: str) -> Done:
    """Reads a native Lance table's schema from its dataset, and logs a new version if it has changed."""
    return await history.refresh(core, caller, table)
