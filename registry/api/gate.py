"""What every routed request goes through: who calls, which revision it needs, and how errors are told."""

import base64
import hashlib
import logging
import re
import secrets
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from registry.api.confluent.http import reply_type
from registry.api.doors import Door
from registry.api.errors import HttpError, error_response
from registry.api.forwarding import REQUEST_ID, REVISION, Forwarder, target_of
from registry.api.routes import Policy, Route
from registry.errors import SchemalogError
from registry.log.commits import Caller
from registry.rights import unrestricted
from registry.services.core import Core

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_REQUEST_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_REVISION = re.compile(r"[0-9]{1,18}")

logger = logging.getLogger("schemalog.api")


def gated(route: Route, core: Core, forwarder: Forwarder) -> type[APIRoute]:
    async def admit(request: Request, handle: Handler) -> Response:
        if (revision := request.headers.get(REVISION)) is not None:
            if not _REVISION.fullmatch(revision):
                raise HttpError(400, f"{REVISION} must be a revision's number.")
            await core.reach(int(revision))
        rights = unrestricted(_principal(request))
        if route.policy not in (Policy.WRITE, Policy.ADMIN):
            request.state.caller = Caller(rights.principal, "", rights)
            return await handle(request)
        request_id = request.headers.get(REQUEST_ID) or secrets.token_hex(12)
        request.state.caller = Caller(rights.principal, await _tied_to(request, request_id), rights)
        response = await forwarder.write(request, request_id, lambda: handle(request))
        response.headers[REVISION] = str(core.replica.head.revision)
        return response

    class Gated(APIRoute):
        def get_route_handler(self) -> Handler:
            handle = super().get_route_handler()

            async def answer(request: Request) -> Response:
                request.state.route = route
                try:
                    response = await admit(request, handle)
                except Exception as error:
                    response = error_response(_as_ours(error), door=route.door)
                if route.door is Door.CONFLUENT and response.body:
                    response.headers["content-type"] = reply_type(request.headers.get("accept", ""))
                return response

            return answer

    return Gated


def _principal(request: Request) -> str:
    """Nobody signs in, so a name in HTTP Basic is recorded as a claim and no more."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user = base64.b64decode(credentials).decode().partition(":")[0]
            if user and user.isprintable():
                return f"unverified:{user[:100]}"
    return "anonymous"


async def _tied_to(request: Request, request_id: str) -> str:
    """Reusing an id for a different request must not return the first one's outcome."""
    if not _REQUEST_ID.fullmatch(request_id):
        raise HttpError(400, f"{REQUEST_ID} takes up to 100 letters, digits and `_.:-`.")
    content = b" ".join([request.method.encode(), target_of(request), await request.body()])
    return f"{request_id}/{hashlib.sha256(content).hexdigest()[:8]}"


def _as_ours(error: Exception) -> SchemalogError:
    match error:
        case SchemalogError():
            return error
        case RequestValidationError():
            first = error.errors()[0]
            where, *path = first["loc"]
            if first["type"] == "json_invalid":
                return HttpError(400, f"The body is not valid JSON: {first['ctx']['error']}.")
            name = ".".join(map(str, path))
            status = {"path": 404, "body": 422}.get(where, 400)
            return HttpError(status, f"In the {where}, {name or 'the value'} is wrong: {first['msg']}.")
        case HTTPException():
            return HttpError(error.status_code, f"{error.detail}.")
    logger.error("A request failed", exc_info=error)
    return SchemalogError("The server met an unexpected error.", "Its log has the details.")
