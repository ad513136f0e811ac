"""A streams process's Prometheus metrics and its probe. Records count once they are committed."""

import logging
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import Counter

from registry.errors import SetupError
from registry.log.replica import Replica
from registry.metrics import CONTENT_TYPE, exposition, gauge, new_registry, view_gauges
from registry.recordings.progress import Counts

VIEWS: dict[str, Replica] = {}  # each processor's copy of the log, by the processor's name

_REGISTRY = new_registry()
_CHECKED = Counter("schemalog_records_checked", "Records checked.", ["topic"], registry=_REGISTRY)
_REFUSED = Counter("schemalog_records_refused", "Records found bad.", ["topic"], registry=_REGISTRY)
_RECORDED = Counter(
    "schemalog_recording_records", "Source records, by their fate.", ["recording", "fate"], registry=_REGISTRY
)
_paused: dict[str, bool] = {}  # by bound topic
_stalled: dict[str, bool] = {}  # by recording

logger = logging.getLogger("schemalog.streams")


def count_records(topic: str, checked: int, refused: int) -> None:
    _CHECKED.labels(topic).inc(checked)
    _REFUSED.labels(topic).inc(refused)


def show_bindings(topics: Collection[str], paused: Collection[str]) -> None:
    """A binding's counts start at zero, so that its first refusal shows as a rise, and end with it."""
    global _paused
    before, _paused = _paused, {topic: topic in paused for topic in topics}
    for topic in _paused.keys() - before.keys():
        count_records(topic, 0, 0)
    for topic in before.keys() - _paused.keys():
        _CHECKED.remove(topic)
        _REFUSED.remove(topic)


def count_recorded(recording: str, counts: Counts) -> None:
    for fate, count in counts.as_dict().items():
        _RECORDED.labels(recording, fate).inc(count)


def show_recordings(stalled: Mapping[str, bool]) -> None:
    """As with bindings, counts start at zero and end with the recording."""
    global _stalled
    before, _stalled = _stalled, dict(stalled)
    for recording in _stalled.keys() - before.keys():
        count_recorded(recording, Counts())
    for recording in before.keys() - _stalled.keys():
        for fate in Counts().as_dict():
            _RECORDED.remove(recording, fate)


@contextmanager
def serving(host: str, port: int) -> Iterator[None]:
    try:
        server = _Server(host, port)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror or error}.",
            "Choose another with --metrics-port or --metrics-host.",
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()
        logger.info("Serving /metrics and /healthz on %s port %d", host, server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.debug("A request for metrics failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self) -> None:
        views = dict(VIEWS)
        match self.path.partition("?")[0]:
            case "/metrics":
                paused = gauge("schemalog_binding_paused", "1 while checking is held up.", "topic", _paused)
                stalled = gauge(
                    "schemalog_recording_stalled", "1 while it is held up.", "recording", _stalled
                )
                self._reply(200, CONTENT_TYPE, exposition(_REGISTRY, [*view_gauges(views), paused, stalled]))
            case "/healthz" if any(view.follower.stalled for view in views.values()):
                self._reply(503, "application/json", b'{"status":"stalled"}')
            case "/healthz":
                self._reply(200, "application/json", b'{"status":"alive"}')
            case _:
                self._reply(404, "text/plain", b"Only /metrics and /healthz are served here.\n")

    def log_message(self, format: str, *args: Any) -> None:
        """The default writes a line of its own format to standard error."""

    def _reply(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
