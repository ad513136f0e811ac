"""Tests wait on conditions. The timeout only bounds a failure, so it is generous."""

import time


def wait_until(condition, timeout_s=60, what=None):
    """Calls `condition` until it returns something true, and returns that."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__name__", "a condition")
            raise AssertionError(f"Waited {timeout_s} s for {what}; the last value was {value!r}.")
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.1)
    return value
