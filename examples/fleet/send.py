"""Sends samples.txt to a topic, as the devices would: python send.py [HOSTS] [TOPIC]"""

import sys
from pathlib import Path

from confluent_kafka import Producer

hosts = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"
topic = sys.argv[2] if len(sys.argv) > 2 else "sensors"

outcomes = []
producer = Producer({"bootstrap.servers": hosts, "on_delivery": lambda error, _: outcomes.append(error)})
for line in Path(__file__).with_name("samples.txt").read_text().splitlines():
    if not line.startswith("#"):
        producer.produce(topic, bytes.fromhex(line[4:]) if line.startswith("hex:") else line.encode())
if producer.flush(30):
    sys.exit(f"Kafka at {hosts} did not take the records.")
for error in filter(None, outcomes):
    sys.exit(f'Topic "{topic}" did not take the records: {error.str()}.')
