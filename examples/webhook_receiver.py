"""Takes alerts on a loopback port, checks their signatures and prints them, until Ctrl-C.

WEBHOOK_SECRET is the subscription's signing secret; see docs/webhooks.md.
"""

import argparse
import os
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--port", type=int, required=True)
port = parser.parse_args().port
webhook = Webhook(os.environ["WEBHOOK_SECRET"])


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            alert = webhook.verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_response(401)
        else:
            print(f"{alert['type']}: {alert['data']['summary']}", flush=True)
            self.send_response(204)
        self.end_headers()


with HTTPServer(("127.0.0.1", port), Receiver) as server, suppress(KeyboardInterrupt):
    server.serve_forever()
