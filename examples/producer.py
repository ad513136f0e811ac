"""Registers a schema, applies it to a topic, and sends three good orders and a bad one.

Start `schemalog dev` first.
SCHEMALOG_URL and SCHEMALOG_KAFKA name other servers, and SCHEMALOG_TOKEN signs in.
"""

import os
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from schemalog import Client

url = os.environ.get("SCHEMALOG_URL", "http://127.0.0.1:8081")
schema = Path(__file__).with_name("order.avsc").read_text()

with Client(url) as client:
    registered = client.register("orders-value", schema)
    client.apply_schema("orders-value", "orders")
print(f"orders-value version {registered.version} has id {registered.id}")

# Confluent's serializer needs nothing but the URL, and with sign-in on, the token as a password.
registry = {"url": url}
if token := os.environ.get("SCHEMALOG_TOKEN"):
    registry["basic.auth.user.info"] = f"producer:{token}"
serialize = AvroSerializer(SchemaRegistryClient(registry), schema)
context = SerializationContext("orders", MessageField.VALUE)
producer = Producer({"bootstrap.servers": os.environ.get("SCHEMALOG_KAFKA", "127.0.0.1:9092")})
for number in (1, 2, 3):
    producer.produce("orders", serialize({"id": number, "customer": "c-17", "total": 9.5 * number}, context))
producer.produce("orders", b'{"id": 4}')
if producer.flush(30):
    raise SystemExit("Kafka did not take the orders. Is `schemalog dev` running?")
print("Sent 3 good orders and 1 bad one")
