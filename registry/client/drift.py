"""Schemas that follow the traffic."""

from registry.client.calls import Calls
from registry.client.http import segment
from registry.client.subjects import Json


class DriftCalls(Calls):
    def accept_proposal(self, alert_id: str, *, label: str | None = None, dry_run: bool = False) -> Json:
        """Registers the schema that a drift alert proposes. Doing it again changes nothing."""
        path = f"/v1/alerts/{segment(alert_id)}/accept{'/check' * dry_run}"
        return dict(self._http.call("POST", path, label=label))
