"""How far a recording has come. Each lane that writes rows commits its report along with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from registry.recordings.entities import Recording

_REPORT = b"lane/"
_TROUBLE = b"trouble/"


class Counts(msgspec.Struct, frozen=True, omit_defaults=True):
    """Source records. `read` is counted apart from the five that it equals, so the balance is a check."""

    read: int = 0
    counted: int = 0
    filtered: int = 0
    duplicate: int = 0
    late: int = 0
    failed: int = 0
    lost: int = 0  # offsets that Kafka deleted before they were read

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(int.__add__, msgspec.structs.astuple(self), msgspec.structs.astuple(other)))

    def as_dict(self) -> dict[str, int]:
        return msgspec.structs.asdict(self)


class Report(msgspec.Struct, frozen=True):
    frontier: dict[int, int]  # by source partition: all before this offset is in the lane's rows
    counts: Counts
    shuffled: bool  # whether every lane has a share of each source partition, or else one has all of it
    watermark_ms: int | None = None


@dataclass(frozen=True)
class Status:
    frontier: dict[int, int]
    counts: Counts
    watermark_ms: int | None  # windows whose grace ended by this time are closed
    troubles: list[str]

    def lag(self, ends: Mapping[int, int]) -> int:
        """In offsets, which transaction markers take too."""
        return sum(max(0, end - self.frontier.get(partition, 0)) for partition, end in ends.items())

    def covers(self, ends: Mapping[int, int]) -> bool:
        return self.lag(ends) == 0


def report_key(lane: int) -> bytes:
    return b"%s%d" % (_REPORT, lane)


def trouble_key(lane: int) -> bytes:
    """Its value is a sentence, until a tombstone says that the lane goes on."""
    return b"%s%d" % (_TROUBLE, lane)


def status_of(recording: Recording, items: Iterable[tuple[bytes, bytes]]) -> Status:
    """`items` are the live keys and values of the recording's progress topic."""
    reports, troubles = [], set()
    for key, value in items:
        if key.startswith(_REPORT):
            reports.append(msgspec.json.decode(value, type=Report))
        elif key.startswith(_TROUBLE):
            troubles.add(value.decode())
    frontier = {partition: offset for report in reports for partition, offset in report.frontier.items()}
    watermarks = [report.watermark_ms for report in reports if report.watermark_ms is not None]
    if any(report.shuffled for report in reports):
        heard = reports if len(reports) == recording.partitions else []
        frontier = {p: min((report.frontier.get(p, 0) for report in heard), default=0) for p in frontier}
    return Status(
        dict(sorted(frontier.items())),
        sum((report.counts for report in reports), Counts()),
        min(watermarks) if len(watermarks) == recording.partitions else None,
        sorted(troubles),
    )
