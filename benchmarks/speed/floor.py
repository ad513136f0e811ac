"""The floor for HTTP, run as a process: `PORT FILE`."""

import sys
from pathlib import Path

import uvicorn
from starlette.types import Receive, Scope, Send


def serve_bytes(port: int, body: bytes) -> None:
    """A bare ASGI app on the same server, which sends one reply whatever is asked."""
    headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    uvicorn.run(
        app,
        port=port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
    )


if __name__ == "__main__":
    serve_bytes(int(sys.argv[1]), Path(sys.argv[2]).read_bytes())
