"""A recording's topics as Kafka last described them."""

from collections.abc import Collection

from registry.errors import SchemalogError
from registry.kafka import Kafka
from registry.kafka.admin import Admin, TopicInfo
from registry.recordings import topics
from streams.recording.flow import Flow
from streams.recording.lanes import Destination
from streams.runner import Partition

MAKE_AGAIN = "Drop the recording and create it again."


class Obstacle(SchemalogError):
    """The recording cannot go on, and guessing would make its totals wrong."""


class Survey:
    def __init__(self, kafka: Kafka, admin: Admin, flow: Flow) -> None:
        recording = flow.recording
        self.source = recording.source.topic
        self.shuffle = topics.shuffle_topic(kafka, recording)
        self.changelog = topics.state_topic(kafka, recording)
        self.destinations: dict[Destination, str] = {
            "rows": recording.rows.topic,
            "failed": recording.failed.topic,
            "progress": topics.progress_topic(kafka, recording),
            "shuffle": self.shuffle,
        }
        if recording.late:
            self.destinations["late"] = recording.late.topic
        self.found: dict[str, TopicInfo] = {}
        self._admin = admin
        self._flow = flow

    @property
    def inputs(self) -> list[str]:
        is_shuffled = self._flow.plan.grouping or self._flow.options.dedupe
        return [self.source, self.shuffle] if is_shuffled else [self.source]

    def renew(self) -> None:
        """Gives the changelog a partition for each of the source's. Raises if a topic is missing."""
        seen = self._admin.topics({self.source, self.changelog, *self.destinations.values()})
        self.found = {name: info for name, info in seen.items() if isinstance(info, TopicInfo)}
        for name, info in sorted(seen.items()):
            if not isinstance(info, TopicInfo):
                raise info or Obstacle(f'Topic "{name}" does not exist.', MAKE_AGAIN)
        needed = self._flow.first_reading_lane + self.found[self.source].partitions
        if self.found[self.changelog].partitions < needed:
            self._admin.grow_topic(self.changelog, needed)
            self.found[self.changelog] = self._admin.await_topic(self.changelog, needed)

    def lane_of(self, where: Partition) -> int | None:
        """None for a partition that has no stage, or is newer than this survey."""
        topic, partition = where
        if topic == self.source:
            is_known = partition < self.found[topic].partitions
            return self._flow.first_reading_lane + partition if is_known else None
        is_used = self._flow.plan.grouping or partition >= self._flow.partitions
        return partition if is_used and partition < self._flow.first_reading_lane else None

    def ends(self, topic: str, partitions: Collection[int]) -> dict[int, int]:
        """Past the last write: a transaction's markers may be written after its commit has returned."""
        return self._admin.offsets(topic, partitions, "end", committed=False) if partitions else {}

    def start(self, where: Partition) -> int:
        return self._admin.offsets(where[0], [where[1]], "start")[where[1]]
