"""Where a binding stands in a partition.

Positions are the offsets of one consumer group. Each is committed with a mark that names the binding and
the incarnation of the topic, so that one left by a removed binding or a deleted topic is never resumed.
"""

from registry.bindings.entities import Binding
from registry.kafka import Kafka
from registry.kafka.admin import Committed


def validator_group(kafka: Kafka) -> str:
    return kafka.group("validation")


def mark(binding: Binding, topic_id: str) -> str:
    return f"{binding.id} {topic_id}"


def resumes(binding: Binding, topic_id: str, committed: Committed) -> bool:
    """An offset without a mark was set by an operator, with Kafka's own tools."""
    return committed.metadata in ("", mark(binding, topic_id))


def next_offset(binding: Binding, topic_id: str, partition: int, committed: Committed | None) -> int:
    if committed and resumes(binding, topic_id, committed):
        return committed.offset
    return binding.start.offset(partition) if binding.start and binding.start.topic_id == topic_id else 0
