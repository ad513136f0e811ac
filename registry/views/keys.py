"""Keys are paths of escaped parts. Each has exactly one spelling, because compaction compares bytes."""

import re

Part = str | int

_CANONICAL = re.compile(r"[a-z][a-z-]*(?:/(?:[^/%]|%25|%2F)*)*")


def key(*parts: Part) -> bytes:
    return "/".join([_spell(part) for part in parts]).encode()


def prefix(*parts: Part) -> bytes:
    """What every key below these parts starts with."""
    return key(*parts) + b"/"


def split(spelled: bytes) -> list[str]:
    return [part.replace("%2F", "/").replace("%25", "%") for part in spelled.decode().split("/")]


def is_canonical(spelled: bytes) -> bool:
    try:
        return _CANONICAL.fullmatch(spelled.decode()) is not None
    except UnicodeDecodeError:
        return False


def _spell(part: Part) -> str:
    if isinstance(part, int):
        return f"{part:012d}"  # so that byte order is number order
    return part.replace("%", "%25").replace("/", "%2F")
