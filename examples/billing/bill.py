"""Bills from a topic of usage events. Running it again sends the same events, and changes no invoice.

Start `schemalog dev` first. SCHEMALOG_URL and SCHEMALOG_KAFKA name other servers.
"""

import os
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from schemalog import Client

EVENTS = [
    *((f"call-{number}", "acme", "0.10", "2026-01-15T09:00Z") for number in range(1000)),
    ("export-1", "globex", "19.99", "2026-01-20T12:00Z"),
    ("export-1", "globex", "19.99", "2026-01-20T12:00Z"),  # a retry
    ("export-2", "globex", "0.02", "2026-01-31T23:59Z"),
    ("export-3", "acme", "5.00", "2026-02-01T00:00Z"),
    ("export-4", "acme", "0.30", "2026-01-02T08:00Z"),  # late, so it corrects January
]
INVOICES = """
SELECT strftime(month, '%Y-%m') AS month, customer, events, total, total + monthly_fee AS due
FROM invoices JOIN plans USING (customer) ORDER BY ALL
"""

here = Path(__file__).parent
url = os.environ.get("SCHEMALOG_URL", "http://127.0.0.1:8081")
kafka = {"bootstrap.servers": os.environ.get("SCHEMALOG_KAFKA", "127.0.0.1:9092")}
schema = (here / "usage.avsc").read_text()


def create_topic() -> None:
    admin = AdminClient(kafka)
    if "usage" not in admin.list_topics(timeout=30).topics:
        admin.create_topics([NewTopic("usage", num_partitions=2)])["usage"].result()


def send_events() -> None:
    registry = {"url": url}
    if token := os.environ.get("SCHEMALOG_TOKEN"):
        registry["basic.auth.user.info"] = f"billing:{token}"
    serialize = AvroSerializer(SchemaRegistryClient(registry), schema)
    producer, context = Producer(kafka), SerializationContext("usage", MessageField.VALUE)
    for event_id, customer, amount, used_at in EVENTS:
        event = {"event_id": event_id, "customer": customer, "amount": Decimal(amount)}
        producer.produce("usage", serialize(event | {"used_at": datetime.fromisoformat(used_at)}, context))
    if producer.flush(30):
        raise SystemExit("Kafka did not take the events. Is `schemalog dev` running?")


with Client(url) as client:
    client.register("usage-value", schema)
    create_topic()
    client.apply_schema("usage-value", "usage")
    client.sql((here / "billing.sql").read_text())
    send_events()

    # The query waits until every event sent so far is counted.
    for row in client.sql(INVOICES):
        print("{month}  {customer:<8} {events:>4} events {total:>9} used {due:>9} due".format(**row))
    [balance] = client.sql("DESCRIBE RECORDING invoices")
    parts = (f"{balance[name]} {name}" for name in ("counted", "filtered", "duplicate", "late", "failed"))
    print(f"{balance['read']} read = {' + '.join(parts)}")
