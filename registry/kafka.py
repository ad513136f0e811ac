"""How to reach one Kafka cluster, and the names that one deployment uses in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Kafka:
    hosts: str
    options: Mapping[str, str] = field(default_factory=dict)  # librdkafka settings, for every client
    prefix: str = "schemalog"
