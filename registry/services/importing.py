"""Taking in another registry's versions and settings, and handing out our own."""

from registry.log.commits import Caller
from registry.services.core import Core
from registry.subjects.importing import Batch, Imported, Page, Place, export_page, prepare_import
from registry.subjects.reads import Subjects


async def import_batch(core: Core, caller: Caller, batch: Batch, *, dry_run: bool) -> Imported:
    return await core.prepare_and_commit(
        caller, Imported, lambda state: prepare_import(Subjects(state, core.box), batch, dry_run=dry_run)
    )


async def export(core: Core, after: Place | None) -> Page:
    await core.catch_up()  # a stale copy would look complete
    return await core.study(lambda state: export_page(Subjects(state, core.box), after))
