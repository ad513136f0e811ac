"""The alerts topic. Nodes and workers start in any order, so whoever needs it first creates it."""

import hashlib
from collections.abc import Mapping

from registry.errors import SetupError
from registry.kafka import Kafka
from registry.kafka.admin import Admin

RETENTION_MS = 30 * 24 * 3600 * 1000
_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": str(RETENTION_MS),
    "segment.ms": str(24 * 3600 * 1000),  # retention drops whole segments
}


def ensure_alerts_topic(kafka: Kafka, admin: Admin) -> str:
    return ensure_ordered_topic(admin, kafka.alerts_topic, _CONFIG)


def ensure_ordered_topic(admin: Admin, name: str, config: Mapping[str, str]) -> str:
    """Returns the topic's incarnation: a word that differs once it has been deleted and made again."""
    topic = admin.topic(name)
    if topic is None:
        admin.create_topic(name, 1, config)
        topic = admin.await_topic(name)
    if topic.partitions != 1:
        raise SetupError(
            f'Topic "{name}" has {topic.partitions} partitions, but alerts need one order.',
            "Delete it if it is unused, or choose other topic names with --prefix.",
        )
    return hashlib.sha256(topic.topic_id.encode()).hexdigest()[:12]
