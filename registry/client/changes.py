from collections.abc import Iterator
from typing import Any

from registry.client.calls import Calls
from registry.errors import Refusal

LONG_POLL_S = 20


class ChangeCalls(Calls):
    def changes(self, since: int = 0, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        """Every commit after a revision, oldest first. With `follow`, waits for new ones for ever."""
        log_id = ""
        while True:
            wait_s = min(LONG_POLL_S, self._http.timeout_s / 2) if follow else 0
            page = self._http.call("GET", "/v1/changes", since=since, limit=1000, wait=wait_s)
            if log_id not in ("", page["log_id"]):
                raise Refusal(
                    f"The log changed from {log_id} to {page['log_id']}: it was restored or replaced.",
                    "Start again from since=0.",
                )
            log_id = page["log_id"]
            yield from page["changes"]
            since = page["next_since"]
            if not follow and since >= page["revision"]:
                return
