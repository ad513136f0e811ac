"""Prints the last few alerts, then each new one, until Ctrl-C."""

from contextlib import suppress

from schemalog import Client

with Client() as client, suppress(KeyboardInterrupt):
    for alert in client.alerts(last=10, follow=True):
        print(f"{alert['type']}: {alert['data']['summary']}", flush=True)
