"""CPU time of a process, and how two series of it compare."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil

from registry.dev.children import Child


def cpu_s(child: Child, work: Callable[[], object]) -> float:
    """What `child` spends, on all its threads, while `work` runs here. Load from others changes it little."""
    process = psutil.Process(child.pid)
    before = sum(process.cpu_times()[:2])
    work()
    return float(sum(process.cpu_times()[:2]) - before)


@dataclass(frozen=True)
class Comparison:
    """Seconds for each unit of work, round by round. The two sides took turns."""

    name: str
    ours_s: Sequence[float]
    floor_s: Sequence[float]

    def __str__(self) -> str:
        ratios = [ours / floor for ours, floor in zip(self.ours_s, self.floor_s, strict=True)]
        ours_us, floor_us = (statistics.median(side) * 1e6 for side in (self.ours_s, self.floor_s))
        spread = f"({min(ratios):.1f} to {max(ratios):.1f})"
        return f"{self.name:<42}{ours_us:>8.1f}{floor_us:>10.1f}{statistics.median(ratios):>8.1f}  {spread}"


HEADING = f"{'CPU in µs for each':<42}{'ours':>8}{'floor':>10}{'ratio':>8}"


def order_schema(name: str = "Order") -> str:
    """Twelve fields, about 200 bytes a record."""
    types: list[object] = [
        "long",
        "string",
        "string",
        "double",
        "int",
        "boolean",
        ["null", "string"],
        "string",
        "string",
    ]
    types += ["long", {"type": "array", "items": "string"}, {"type": "map", "values": "int"}]
    fields = [{"name": f"field_{number}", "type": kind} for number, kind in enumerate(types)]
    return json.dumps({"type": "record", "name": name, "fields": fields})


def order(number: int) -> dict[str, object]:
    values = [number, f"customer-{number % 1000:06}", "orders@example.com", number / 8, number % 50, True]
    values += [
        "leave it at the back door, please",
        "12 Harbour Road, Flat 4",
        "EUR",
        1_800_000_000_000 + number,
    ]
    values += [["express", "fragile", "gift-wrapped"], {"sku-10442": 2, "sku-20871": 1}]
    return {f"field_{position}": value for position, value in enumerate(values)}
