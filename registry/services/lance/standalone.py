"""Fills a standalone server's log, which lasts as long as the process, from its file."""

import asyncio
from functools import partial
from importlib import import_module

from registry.access import grants, tokens
from registry.access.grants import Grants
from registry.access.tokens import Token
from registry.catalog.claims import LANCE
from registry.services.catalog import catalogs
from registry.services.core import Core
from registry.services.lance.config import Config
from registry.services.lance.history import own_caller

START_S = 60


async def fill(config: Config, core: Core) -> None:
    async with asyncio.timeout(START_S):
        while not core.writer.leading:
            await asyncio.sleep(0.005)
    for line, name, settings in config.catalogs:
        with config.at(line):
            await catalogs.create(
                core, own_caller(), name, LANCE, catalogs.CatalogDraft(settings=dict(settings))
            )
    for line, principal, secret, groups in config.tokens:
        with config.at(line):
            decide = partial(tokens.decide_create, secret=secret, principal=principal, groups=groups)
            await core.commit(own_caller(), Token, decide)
    with config.at():
        await core.commit(own_caller(), Grants, partial(grants.decide_grant, wanted=config.grants))
    if any(settings["backend"] == "path" for _, _, settings in config.catalogs):
        # Loading takes seconds on a busy machine, which would count against the first call's time-out.
        await asyncio.to_thread(import_module, "lance.namespace")
