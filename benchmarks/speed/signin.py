"""A read by id on a node with sign-in, beside the same read on a node without."""

import json
import secrets
import sys
import time
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from joserfc import jwt
from joserfc.jwk import RSAKey

from benchmarks.speed.measure import Comparison, cpu_s, order_schema
from benchmarks.speed.reads import REPEATS, SCHEMAS, get_by_id
from registry.dev.children import Child
from registry.dev.ports import LOOPBACK, free_port, is_listening
from registry.dev.stack import Stack
from registry.settings import Settings
from schemalog import Client

ISSUER, AUDIENCE = "https://issuer.invalid", "schemalog"  # never called: its keys are in a file
OTHER_GRANTS = 20


def compare_sign_in(stack: Stack, folder: Path, rounds: int) -> list[Comparison]:
    admin_token, key = secrets.token_hex(32), RSAKey.generate_key(2048)
    (keys := folder / "keys.json").write_text(json.dumps({"keys": [key.as_dict(private=False)]}))
    oidc = {"oidc_issuer": ISSUER, "oidc_audience": AUDIENCE, "oidc_keys": str(keys)}
    with (
        _node(stack, folder / "open", admin_token=None) as (open_node, open_port, _),
        _node(stack, folder / "signed-in", admin_token=admin_token, **oidc) as (node, port, admin),
    ):
        for pattern in (*(f"other-{number}-*" for number in range(OTHER_GRANTS)), "Order*"):
            admin.grant("read", f"subject:{pattern}", "group:readers")
        token = admin.create_token("reader", groups=["readers"])["token"]
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "reader", "groups": ["readers"]}
        signed = jwt.encode({"alg": "RS256"}, claims | {"exp": time.time() + 86_400}, key)
        basic = b64encode(f"reader:{token}".encode()).decode()
        sides = [
            (open_node, open_port, None),
            (node, port, f"Basic {basic}"),
            (node, port, f"Bearer {signed}"),
        ]
        ids, times_s = list(range(1, SCHEMAS + 1)), [list[float]() for _ in sides]
        for _, at, credential in sides:  # also fills the reply cache
            if {json.loads(reply)["subject"] for reply in get_by_id(at, ids, credential)} != set(_names()):
                raise AssertionError("A read by id gave the wrong schema.")
        for _ in range(rounds):
            for (child, at, credential), times in zip(sides, times_s, strict=True):
                times.append(
                    cpu_s(child, partial(get_by_id, at, ids * REPEATS, credential)) / SCHEMAS / REPEATS
                )
    open_s, token_s, jwt_s = times_s
    return [
        Comparison("read by id, repeated, with a token", token_s, open_s),
        Comparison("read by id, repeated, with a JWT", jwt_s, open_s),
    ]


def _names() -> list[str]:
    return [f"Order{number:05}" for number in range(SCHEMAS)]


@contextmanager
def _node(stack: Stack, folder: Path, **more: Any) -> Iterator[tuple[Child, int, Client]]:
    """A node on a log of its own, which holds the schemas."""
    port, command = free_port(), [sys.executable, "-P", "-m", "registry.cli", "serve"]
    settings = Settings(
        kafka=stack.kafka.hosts,
        prefix=f"{stack.kafka.prefix}-{folder.name}",
        data_dir=folder,
        port=port,
        **more,
    )
    with (
        Child(command, log_path=folder / "node.log", env=settings.as_environment()) as child,
        Client(f"{LOOPBACK}:{port}", token=more["admin_token"], retries=10) as client,
    ):
        stack.wait_for("a node", lambda: is_listening(port))
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda name: client.register(name, order_schema(name)), _names()))
        yield child, port, client
