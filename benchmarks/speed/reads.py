"""A read by id beside a bare ASGI app."""

import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.speed.measure import Comparison, cpu_s, order_schema
from registry.dev.children import Child
from registry.dev.ports import LOOPBACK, free_port, is_listening
from registry.dev.stack import Stack
from schemalog import Client

SCHEMAS = 1000
REPEATS = 10


def compare_reads(stack: Stack, folder: Path, rounds: int) -> list[Comparison]:
    node, port, floor_port = stack.children["registry"], int(stack.url.rpartition(":")[2]), free_port()
    with Client(stack.url) as client:
        with ThreadPoolExecutor(16) as pool:
            names = [f"Order{number:05}" for number in range(SCHEMAS)]
            ids = list(pool.map(lambda name: client.register(name, order_schema(name)).id, names))
        replies = get_by_id(port, ids)
        if [json.loads(reply)["subject"] for reply in replies] != names:
            raise AssertionError("A read by id gave the wrong schema.")
        (folder / "reply").write_bytes(replies[0])
        command = [
            sys.executable,
            "-m",
            "benchmarks.speed.floors",
            "http",
            str(floor_port),
            str(folder / "reply"),
        ]
        first, again, floor = [], [], []
        with Child(command, log_path=folder / "floor.log") as bare:
            stack.wait_for("the bare app", lambda: is_listening(floor_port))
            for number in range(rounds):
                client.register(f"write-{number}", '"string"')  # any write empties the node's reply cache
                first.append(cpu_s(node, partial(get_by_id, port, ids)) / SCHEMAS)
                again.append(cpu_s(node, partial(get_by_id, port, ids * REPEATS)) / SCHEMAS / REPEATS)
                floor.append(cpu_s(bare, partial(get_by_id, floor_port, ids * REPEATS)) / SCHEMAS / REPEATS)
    return [
        Comparison("read by id, repeated", again, floor),
        Comparison("read by id, first since a write", first, floor),
    ]


def get_by_id(port: int, ids: Sequence[int], credential: str | None = None) -> list[bytes]:
    connection, replies = HTTPConnection(LOOPBACK, port), []
    headers = {"Authorization": credential} if credential else {}
    for schema_id in ids:
        connection.request("GET", f"/schemas/ids/{schema_id}", headers=headers)
        reply = connection.getresponse()
        if reply.status != 200:
            raise AssertionError(f"Id {schema_id} gave {reply.status}.")
        replies.append(reply.read())
    connection.close()
    return replies
