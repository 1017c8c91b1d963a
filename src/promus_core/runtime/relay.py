"""Carries notices to the operator's channels."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeAlias

from promus_core.locks import Locks
from promus_core.notices import Notice, Notices

logger = logging.getLogger(__name__)

Channel: TypeAlias = Callable[[Notice], Awaitable[None]]

_POLL_SECONDS = 15  # for notices that another process raised, and for channels that were down
_CHANNEL_SECONDS = 30


class NoticeRelay:
    """A notice waits on disk until some channel has taken it."""

    def __init__(self, notices: Notices, locks: Locks) -> None:
        self._notices = notices
        self._locks = locks
        self._news = asyncio.Event()
        self.channels: list[Channel] = []

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        self._notices.on_new = lambda: loop.call_soon_threadsafe(self.wake)
        while True:
            self._news.clear()
            await self.flush()
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if self.channels else None):
                    await self._news.wait()

    def wake(self) -> None:
        self._news.set()

    async def flush(self) -> None:
        if not (self.channels and self._notices.open(untold=True)):
            return
        async with self._locks.hold("notices"):
            for notice in self._notices.open(untold=True):
                if any([await _offer(channel, notice) for channel in self.channels]):
                    self._notices.mark_told(notice)


async def _offer(channel: Channel, notice: Notice) -> bool:
    try:
        async with asyncio.timeout(_CHANNEL_SECONDS):
            await channel(notice)
    except Exception:
        logger.exception("A notice could not be delivered; it will be offered again")
        return False
    return True
