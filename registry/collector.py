"""Python's cycle collector, set for a process that runs long and makes many short-lived objects."""

import gc

YOUNG_OBJECTS = 50_000  # at the default of 700, every batch of records is walked many times over


def settle_collector() -> None:
    """Call it once the imports are done: what exists by then is never walked again."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
