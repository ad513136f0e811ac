"""The partitions that this worker owns: where each is read from, and when a failed one is tried again."""

import time
from dataclasses import dataclass

from registry.alerts.findings import Stall
from registry.bindings import positions
from registry.kafka.admin import Admin, Committed
from streams.validation.routes import Route

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 15.0


@dataclass
class Lane:
    position: Committed | None = None  # None until it is being read, and after it has stopped
    failures: int = 0
    retry_at: float = 0.0
    out_of_range: bool = False

    def fail(self) -> None:
        self.retry_at = time.monotonic() + min(FIRST_RETRY_S * 2 ** min(self.failures, 10), LAST_RETRY_S)
        self.failures += 1


def place(
    admin: Admin, route: Route, partition: int, committed: Committed | None, out_of_range: bool
) -> tuple[int, Stall | None]:
    """The offset to read from, and what was lost if that is not where the binding had come to."""
    assert route.source, "only a route with a source is read"
    binding, topic_id = route.binding, route.source.topic_id
    offset = positions.next_offset(binding, topic_id, partition, committed)
    where = f'partition {partition} of "{binding.topic}"'
    if out_of_range:
        start, end = (admin.offsets(binding.topic, [partition], at)[partition] for at in ("start", "end"))
        if offset < start:
            lost = f"Offsets {offset} to {start - 1} in {where} were deleted before they were checked."
            return start, _lost(f"{lost} Checking goes on from {start}.")
        if offset > end:
            return end, _lost(
                f"Kafka cut {where} back from offset {offset} to {end}, where checking goes on."
            )
    if committed and positions.resumes(binding, topic_id, committed):
        return offset, None
    if route.first_source_id != topic_id:
        reason = f'Topic "{binding.topic}" was deleted and made again. Checking starts with its first record.'
        return offset, Stall(kind="source_recreated", reason=reason) if partition == 0 else None
    if committed is None and _has_written(admin, route, partition):
        return offset, _lost(
            f"Kafka no longer has the position in {where}: it expired, or the group or topic was deleted. "
            f"Checking starts again from offset {offset}, so the outputs may repeat records."
        )
    return offset, None


def _has_written(admin: Admin, route: Route, partition: int) -> bool:
    """A position is committed before the first record is read, so output without one means it is lost."""
    valid, sinks = route.binding.valid, route.sinks()
    if not (valid and sinks and valid.ours and valid.taken_at.topic_id == sinks.valid.info.topic_id):
        return False
    return admin.offsets(valid.topic, [partition], "end")[partition] > valid.taken_at.offset(partition)


def _lost(reason: str) -> Stall:
    return Stall(kind="position_lost", reason=reason)
