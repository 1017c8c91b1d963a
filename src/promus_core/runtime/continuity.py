"""Keeps one agent going across hosts. This loads no chain library until the chain is needed."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING

from promus_core.active_host import was_active
from promus_core.checkpoint import Keeper, News
from promus_core.errors import ChainError, StorageError
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import Progress, count_unsynced

if TYPE_CHECKING:
    from promus_core.identity import SyncResult

WATCH_SECONDS = 5


async def sync(
    parts: Parts,
    *,
    discard_local: bool = False,
    progress: Progress | None = None,
    has_changes: bool = False,
) -> "SyncResult":
    """Sync with a fresh checkpoint. `has_changes` saves a scan, if the caller has made one."""
    if parts.config.identity:
        await asyncio.to_thread(write_checkpoint, parts, has_changes=has_changes)
    attempts = parts.state.store("sync attempts")
    attempts.set("unfinished", True)
    result = await parts.body.sync(discard_local=discard_local, progress=progress)
    attempts.delete("unfinished")
    return result


def write_checkpoint(parts: Parts, *, has_changes: bool = False) -> None:
    """Minor news is written only if the next sync has something else to publish."""
    keeper = Keeper(parts.config.folder, parts.state, parts.clock)
    if parts.state.store("sync attempts").get("unfinished"):
        keeper.write(News.DUE)  # or a file that can never sync would cost a fee at every retry
    elif has_changes:
        keeper.write()
    elif keeper.write(News.DUE) is News.MINOR:
        unsynced = count_unsynced(parts.config.folder)
        if unsynced.files or unsynced.log:
            keeper.write()


async def is_behind(parts: Parts) -> bool:
    try:
        return bool(await (await _standing()).has_news_to_pull(parts))
    except ChainError:
        return False  # nothing is at risk, so this is not worth a notice


async def replicate(parts: Parts) -> None:
    await (await _standing()).replicate(parts)


async def while_active(parts: Parts, work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` whenever this host is the active one, and cancel it whenever it is not."""
    if parts.config.identity is None:
        return await work()
    while True:
        await _wait_until(parts, active=True)
        working = asyncio.ensure_future(work())
        watching = asyncio.ensure_future(_wait_until(parts, active=False, pause=WATCH_SECONDS))
        try:
            done, _ = await asyncio.wait((working, watching), return_when="FIRST_COMPLETED")
        finally:
            working.cancel()
            watching.cancel()
            await asyncio.gather(working, watching, return_exceptions=True)
        if working in done:
            return working.result()
        watching.result()


async def _wait_until(parts: Parts, *, active: bool, pause: float = 0) -> None:
    while True:
        await parts.clock.sleep(pause)
        with suppress(ChainError, StorageError):  # then the last answer stands
            standing = await (await _standing()).read_standing(parts)
            standing.tell_if_standby(parts.notices)
        if was_active(parts.state) == active:
            return
        pause = WATCH_SECONDS


async def _standing() -> ModuleType:
    return await asyncio.to_thread(importlib.import_module, "promus_core.runtime.standing")
