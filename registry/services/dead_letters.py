"""Listing, showing and replaying a binding's dead letters. Any node does it, a few requests at a time."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from registry.bindings.entities import BINDINGS, CLAIMS
from registry.repair.errors import NoDeadLetters
from registry.repair.letters import Position, Selection
from registry.repair.replay import ReplayStep, take_step
from registry.repair.shelf import CausePage, LetterPage, Shelf, WholeLetter
from registry.services import bindings
from registry.services.core import Core

T = TypeVar("T")


async def letters(
    core: Core, topic: str, wanted: Selection, after: Position | None, limit: int
) -> LetterPage:
    return await _at_shelf(core, topic, lambda shelf: shelf.letters(wanted, after, limit))


async def causes(core: Core, topic: str, wanted: Selection, after: Position | None) -> CausePage:
    return await _at_shelf(core, topic, lambda shelf: shelf.causes(wanted, after))


async def letter(core: Core, topic: str, position: Position) -> WholeLetter:
    return await _at_shelf(core, topic, lambda shelf: shelf.letter(position))


async def replay(core: Core, topic: str, wanted: Selection, cursor: str | None, dry_run: bool) -> ReplayStep:
    return await _at_shelf(core, topic, lambda shelf: take_step(shelf, core.replica, wanted, cursor, dry_run))


async def _at_shelf(core: Core, topic: str, work: Callable[[Shelf], T]) -> T:
    def run() -> T:
        assert core.kafka and core.admin, "a binding is found only with Kafka"
        with closing(Shelf(core.kafka, core.admin, binding)) as shelf:
            return work(shelf)

    async with core.repairs:
        await core.catch_up()  # today's contract, whichever node it was registered through
        if claim := await core.read(
            lambda state: None if BINDINGS.get(state, topic) else CLAIMS.get(state, topic)
        ):
            raise NoDeadLetters(f'Topic "{topic}" is an output.', f'Name the bound topic, "{claim.source}".')
        binding = await bindings.get(core, topic)
        return await asyncio.to_thread(run)
