"""Reads a Kafka message's headers without ever crashing on them."""

from operator import methodcaller
from typing import Any

from registry.formats.base import ROOT_PATH, BadPayload
from registry.payloads.framing import Headers

# For a name that is not UTF-8, `headers` sets an error and still returns a half-built list. A plain call,
# once the interpreter has specialised it, misses the error, and reading that list then crashes the process.
_headers = methodcaller("headers")
_UNREADABLE: Any = []


def headers_of(message: Any) -> Headers | None:
    try:
        headers: Headers | None = _headers(message)
    except (SystemError, UnicodeDecodeError):
        message.set_headers(headers := _UNREADABLE)  # a second look would get the half-built list
    if headers is _UNREADABLE:
        reason = "The name of a header is not UTF-8, as Kafka requires. The headers are left out here."
        raise BadPayload(ROOT_PATH, "invalid_header", reason)
    return headers
