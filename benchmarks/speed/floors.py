"""The floors, each run as a process: `http PORT FILE` and `copy HOSTS TOPIC`."""

import sys
from pathlib import Path

import uvicorn
from confluent_kafka import Consumer, Producer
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


def copy(hosts: str, topic: str) -> None:
    """Consumes and produces with no check and no transaction."""
    consumer = Consumer(
        {
            "bootstrap.servers": hosts,
            "group.id": topic,
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,
        }
    )
    producer = Producer({"bootstrap.servers": hosts, "linger.ms": 20, "queue.buffering.max.messages": 0})
    consumer.subscribe([topic])
    output = f"{topic}.valid"
    while True:
        for record in consumer.consume(5000, 0.1):
            producer.produce(output, record.value(), record.key(), record.partition() or 0)
        producer.poll(0)


if __name__ == "__main__":
    if sys.argv[1] == "http":
        serve_bytes(int(sys.argv[2]), Path(sys.argv[3]).read_bytes())
    else:
        copy(sys.argv[2], sys.argv[3])
