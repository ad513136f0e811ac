"""Stands between schemathesis and the node, so that the node never opens what a generated request names.

It works on the bytes that are sent, since schemathesis makes some requests that pass none of its hooks.
"""

import json
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_plus, urlsplit

MAX_REPLY_S = 45  # a statement may wait 30 s for a recording
# A catalog's roots, endpoints and keys, and the files of a dataset.
_LEFT_OUT = ("settings", "secrets", "tag", "branch")
_NOT_COPIED = ("connection", "content-length", "transfer-encoding")


def confined(value, pinned):
    """`pinned` gives the one value that a field may have, at any depth: a location can also be a property."""
    if isinstance(value, list):
        return [confined(item, pinned) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: pinned[key] if key in pinned else confined(item, pinned)
        for key, item in value.items()
        if key not in _LEFT_OUT
    }


def confined_body(body, pinned):
    try:
        value = json.loads(body)
    except (json.JSONDecodeError, UnicodeDecodeError):  # the node cannot read it either
        return body
    # schemathesis cannot hold a lone surrogate, so the hooks send a word for it.
    return json.dumps(confined(value, pinned)).replace("HALF_A_PAIR", "\\ud800").encode()


def confined_target(target, pinned):
    """Lance's routes take their fields from the query too, and properties as JSON."""
    path, mark, query = target.partition("?")
    unwanted = (*_LEFT_OUT, *pinned, "properties") if "lance" in unquote_plus(path) else ()
    pairs = (pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) not in unwanted)
    return path + mark + "&".join(pairs)


class _Handler(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._pass_on
        raise AttributeError(name)

    def _pass_on(self):
        relay = self.server
        body = confined_body(self.rfile.read(int(self.headers.get("content-length", 0))), relay.pinned)
        with closing(HTTPConnection(relay.node, timeout=MAX_REPLY_S)) as node:
            node.request(self.command, confined_target(self.path, relay.pinned), body, _copied(self.headers))
            reply = node.getresponse()
            content = reply.read()
        relay.statuses[reply.status] += 1
        self.send_response_only(reply.status)
        for header in (*_copied(reply.headers).items(), ("content-length", len(content))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)


def _copied(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _NOT_COPIED}


@contextmanager
def relaying(node_url, pinned):
    """Yields a server with a `url`, and the count of each status in `statuses`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as relay:
        relay.url = f"http://127.0.0.1:{relay.server_port}"
        relay.node, relay.pinned, relay.statuses = urlsplit(node_url).netloc, pinned, Counter()
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
