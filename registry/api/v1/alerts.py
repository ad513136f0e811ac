from typing import Annotated

from fastapi import Query

from registry.alerts.feed import CURSOR_PATTERN, AlertPage, Selection
from registry.api.routes import Policy, Routes, TheCore
from registry.services import alerts

routes = Routes("alerts")


@routes("GET /v1/alerts", Policy.READ, response_model_exclude_none=True)
async def list_alerts(
    core: TheCore,
    after: Annotated[
        str | None, Query(pattern=CURSOR_PATTERN, description="A page's or alert's cursor.")
    ] = None,
    types: Annotated[
        list[str] | None, Query(alias="type", description="Such as `payload.invalid`. Repeatable.")
    ] = None,
    subject: Annotated[str | None, Query(min_length=1, description="A subject or a topic.")] = None,
    last: Annotated[
        int | None, Query(ge=0, le=100_000, description="Start this many matches before the end.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds to wait when nothing matches.")] = 0,
) -> AlertPage:
    """Alerts as CloudEvents, oldest first and each once."""
    return await alerts.list_alerts(core, Selection(types or (), subject, after, last, limit), wait)
