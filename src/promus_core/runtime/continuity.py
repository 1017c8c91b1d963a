"""Keeps one agent going across hosts."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from promus_core.runtime.wiring import Parts
from promus_core.snapshot import Progress

if TYPE_CHECKING:
    from promus_core.identity import SyncResult


async def sync(
    parts: Parts, *, discard_local: bool = False, progress: Progress | None = None
) -> "SyncResult":
    return await parts.body.sync(discard_local=discard_local, progress=progress)


async def while_active(parts: Parts, work: Callable[[], Awaitable[None]]) -> None:
    await work()
