"""The change feed: every commit, in order, for as long as the log has existed."""

from itertools import islice

from registry.errors import Refusal
from registry.log.commits import CHANGES, Change
from registry.services.core import Core
from registry.views.state import State
from registry.views.table import Model


class FutureRevision(Refusal):
    pass


class ChangePage(Model):
    log_id: str
    revision: int  # the newest that the answering node has
    next_since: int
    changes: list[Change]


async def changes_since(core: Core, since: int, limit: int, wait_s: float) -> ChangePage:
    await core.reach(since)
    if since > core.replica.head.revision:
        raise FutureRevision(
            f"The log ends at revision {core.replica.head.revision}, before {since}.",
            "It is another log, or was restored from a backup. Start again from since=0.",
        )
    if since == core.replica.head.revision:
        await (
            core.long_poll(core.replica.reached(since + 1), wait_s) if wait_s else core.catch_up_if_possible()
        )

    def page(state: State) -> ChangePage:
        head, changes = core.replica.head, list(islice(CHANGES.scan(state, after=since), limit))
        next_since = changes[-1].revision if changes else since
        return ChangePage(log_id=head.log_id, revision=head.revision, next_since=next_since, changes=changes)

    return await core.read(page)
