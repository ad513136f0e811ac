"""Sends each line of standard input to a topic, as it is: python send.py TOPIC

A line that starts with `hex:` is sent as those bytes, and one that starts with `#` is a remark.
SCHEMALOG_KAFKA names another cluster than that of `schemalog dev`.
"""

import os
import sys

from confluent_kafka import Producer

if len(sys.argv) != 2:
    sys.exit(__doc__)
hosts, topic = os.environ.get("SCHEMALOG_KAFKA", "127.0.0.1:9092"), sys.argv[1]

outcomes = []
producer = Producer({"bootstrap.servers": hosts, "on_delivery": lambda error, _: outcomes.append(error)})
for line in sys.stdin.read().splitlines():
    if not line.startswith("#"):
        producer.produce(topic, bytes.fromhex(line[4:]) if line.startswith("hex:") else line.encode())
if producer.flush(30):
    sys.exit(f"Kafka at {hosts} did not take the records. Is `schemalog dev` running?")
for error in filter(None, outcomes):
    sys.exit(f'Topic "{topic}" did not take the records: {error.str()}.')
