from typing import Annotated

from fastapi import Query

from registry.api.routes import Policy, Routes, TheCaller, TheCore
from registry.services.changes import ChangePage, changes_since

routes = Routes("changes")


@routes("GET /v1/changes", Policy.READ)
async def list_changes(
    core: TheCore,
    caller: TheCaller,
    since: Annotated[int, Query(ge=0, lt=10**12, description="The last revision you have.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait when there is nothing new.")] = 0,
) -> ChangePage:
    """Commits after a revision, oldest first. Pass `next_since` as `since` to go on."""
    return await changes_since(core, caller, since, limit, wait)
