from collections.abc import Iterator
from typing import Any

from registry.client.calls import Calls

LONG_POLL_S = 20


class ChangeCalls(Calls):
    def changes(self, since: int = 0, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """Every commit after a revision, oldest first. With `follow`, waits for new ones for ever."""
        while True:
            wait_s = min(LONG_POLL_S, self._http.timeout_s / 2) if follow else 0
            page = self._http.call("GET", "/v1/changes", since=since, limit=1000, wait=wait_s)
            yield from page["changes"]
            since = page["next_since"]
            if not follow and since >= page["revision"]:
                return
