"""Gets a write to the writer, whichever node that is, within a bounded time.

Every try carries the same request id, so a write that landed before a failover is not applied again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import httpx
from fastapi import Request, Response

from registry.errors import SetupError
from registry.log.commits import Pulse
from registry.log.writer import NotWriter
from registry.services.core import Core

REVISION = "Schemalog-Revision"
REQUEST_ID = "Schemalog-Request-Id"
FORWARDED = "Schemalog-Forwarded"

WRITE_TIMEOUT_S = 20.0
RETRY_S = 0.25

_PASSED_ON = ("authorization", "content-type", "accept")
_PASSED_BACK = ("content-type", "retry-after", "schemalog-error", REVISION.lower())


class Forwarder:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._client: httpx.AsyncClient | None = None

    async def write(
        self, request: Request, request_id: str, handle: Callable[[], Awaitable[Response]]
    ) -> Response:
        if FORWARDED in request.headers:
            return await handle()  # one hop only; the first node does the retrying
        failure = ""
        with suppress(TimeoutError):
            async with asyncio.timeout(WRITE_TIMEOUT_S):
                while True:
                    pulse = self._core.replica.pulse
                    with suppress(NotWriter):
                        return await handle()
                    if obstacle := self._core.writer.obstacle:
                        raise SetupError(obstacle.message, obstacle.hint)
                    if pulse and pulse.url != self._core.writer.url:
                        try:
                            if response := await self._forward(request, request_id, pulse):
                                return response
                        except httpx.HTTPError as error:
                            failure = f"The writer at {pulse.url} did not answer ({type(error).__name__})."
                    await self._core.wait(self._succession(pulse), RETRY_S)
        raise NotWriter(str(self._core.replica.follower.trouble or failure))

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _forward(self, request: Request, request_id: str, pulse: Pulse) -> Response | None:
        """None if that node is no longer the writer."""
        async with self._core.writes.enter():
            sending = asyncio.ensure_future(self._send(request, request_id, pulse.url))
            # A paused writer accepts the connection and never answers, so also watch for its successor.
            succeeded = asyncio.wrap_future(self._succession(pulse))
            try:
                either: list[asyncio.Future[Any]] = [sending, succeeded]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                reply = sending.result() if sending.done() else None
            finally:
                sending.cancel()
                succeeded.cancel()
        if reply is None or reply.headers.get("Schemalog-Error") == "no_writer":
            return None
        if revision := reply.headers.get(REVISION):
            await self._core.reach(int(revision))
        headers = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
        return Response(reply.content, reply.status_code, headers)

    async def _send(self, request: Request, request_id: str, writer_url: str) -> httpx.Response:
        if self._client is None:
            timeout = httpx.Timeout(WRITE_TIMEOUT_S, connect=2)
            self._client = httpx.AsyncClient(timeout=timeout, trust_env=False)
        headers = [(name, value) for name, value in request.headers.raw if name.decode() in _PASSED_ON]
        headers += [(REQUEST_ID.encode(), request_id.encode()), (FORWARDED.encode(), b"1")]
        return await self._client.request(
            request.method,
            writer_url,
            content=await request.body(),
            headers=headers,
            extensions={"target": target_of(request)},  # as it came: a URL would resolve a subject named `..`
        )

    def _succession(self, pulse: Pulse | None) -> Future[None]:
        replica, writer_id = self._core.replica, pulse and pulse.node_id
        return replica.follower.when(lambda: (replica.pulse and replica.pulse.node_id) != writer_id)


def target_of(request: Request) -> bytes:
    path: bytes = request.scope["raw_path"]
    query: bytes = request.scope["query_string"]
    return path + b"?" + query if query else path
