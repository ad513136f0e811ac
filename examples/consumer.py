"""Reads the raw topic and checks each record itself, until Ctrl-C.

A consumer of `orders.valid` could skip the `except`: only good records get there.
"""

import os
from contextlib import closing, suppress

from confluent_kafka import Consumer

from schemalog import BadPayload, Client

config = {
    "bootstrap.servers": os.environ.get("SCHEMALOG_KAFKA", "127.0.0.1:9092"),
    "group.id": "example-consumer",
    "auto.offset.reset": "earliest",
    "allow.auto.create.topics": True,  # so that it may start before the producer
}
with Client() as client, closing(Consumer(config)) as consumer, suppress(KeyboardInterrupt):
    consumer.subscribe(["orders"])
    while True:
        message = consumer.poll(0.5)
        if message is None:
            continue
        if message.error():
            print(f"Kafka says: {message.error()}", flush=True)
            continue
        try:
            print(client.decode(message, subjects="orders-value"), flush=True)
        except BadPayload as error:
            print(f"Bad record at offset {message.offset()}, {error.path}: {error.reason}", flush=True)
