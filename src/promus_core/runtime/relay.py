"""Carries notices to the operator's channels."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import TypeAlias

from promus_core.errors import StorageError
from promus_core.notices import Notice
from promus_core.presence import is_held
from promus_core.runtime.wiring import Parts

logger = logging.getLogger(__name__)

Channel: TypeAlias = Callable[[Notice], Awaitable[None]]

_POLL_SECONDS = 15  # for notices that another process raised, and for channels that were down
_CHANNEL_SECONDS = 30


class NoticeRelay:
    """A notice waits on disk until some channel has taken it.

    While any process has listeners that carry notices, the others leave the notices to it.
    Otherwise a script's unread stderr could take what was meant for the operator's phone.
    """

    def __init__(self, parts: Parts, own: Channel | None) -> None:
        self._notices = parts.notices
        self._locks = parts.locks
        self._carrier = parts.config.folder.locks / "alerts"
        self._news = asyncio.Event()
        self._own = [] if own is None else [own]
        self._listeners: list[Channel] = []

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        self._notices.on_new = lambda: loop.call_soon_threadsafe(self._news.set)
        while True:
            self._news.clear()
            try:
                await self.flush()
            except (StorageError, OSError) as error:
                logger.warning("Notices are waiting. %s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS if self._own or self._listeners else None):
                    await self._news.wait()

    @asynccontextmanager
    async def through(self, listeners: list[Channel]) -> AsyncIterator[None]:
        async with self._locks.hold(self._carrier.name) if listeners else nullcontext():
            self._listeners = listeners
            self._news.set()
            try:
                yield
            finally:
                self._listeners = []

    async def flush(self) -> None:
        channels = self._own + self._listeners
        if not (channels and self._notices.open(untold=True)):
            return
        if not self._listeners and is_held(self._carrier):
            return
        async with self._locks.hold("notices"):
            for notice in self._notices.open(untold=True):
                if any([await _offer(channel, notice) for channel in channels]):
                    self._notices.mark_told(notice)


async def _offer(channel: Channel, notice: Notice) -> bool:
    try:
        async with asyncio.timeout(_CHANNEL_SECONDS):
            await channel(notice)
    except Exception:
        logger.exception("A notice could not be delivered; it will be offered again")
        return False
    return True
