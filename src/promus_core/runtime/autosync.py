"""Syncs in the background, so that no turn waits for the chain."""

import asyncio
import importlib
import itertools
import logging

from promus_core.errors import PromusError
from promus_core.events import next_pause
from promus_core.runtime import continuity
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import count_unsynced

logger = logging.getLogger(__name__)

SYNC_BEHIND = "core:sync behind"
_SHORTEST_PAUSE_SECONDS = 1
_REPLICA_SECONDS = 300
_QUIET_ROUNDS = 3  # so that a process which answers one question loads no chain library


class AutoSync:
    """It watches the folders, so it also sees hand edits and other processes' notes."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._settings = parts.config.sync

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_synced())
            if self._parts.config.storage.replicas:
                tasks.create_task(self._keep_replicas_whole())

    async def _keep_replicas_whole(self) -> None:
        """A sync gives the replicas only a few seconds. Each raises its own notice if it lags."""
        while True:
            await self._parts.clock.sleep(_REPLICA_SECONDS)
            try:
                await continuity.replicate(self._parts)
            except Exception as error:
                if not isinstance(error, PromusError):
                    logger.exception("Copying to the replicas failed")

    async def _keep_synced(self) -> None:
        clock, setback = self._parts.clock, 0.0
        log_synced_at = clock.now()
        for rounds in itertools.count():
            await clock.sleep(max(self._settings.delay_seconds, _SHORTEST_PAUSE_SECONDS) + setback)
            log_is_due = clock.now() - log_synced_at >= self._settings.log_interval_seconds
            may_look = rounds >= _QUIET_ROUNDS or "body" in vars(self._parts)
            if await self.catch_up(log_too=log_is_due, pull_too=may_look):
                setback = 0
                log_synced_at = clock.now() if log_is_due else log_synced_at
            else:
                setback = next_pause(setback)

    async def catch_up(self, *, log_too: bool = False, pull_too: bool = False) -> bool:
        """Sync if there is reason to. A failure becomes a notice, and gives False."""
        parts, trouble = self._parts, "Memory is safe on this host but not synced."
        try:
            if log_too:
                await asyncio.to_thread(continuity.write_checkpoint, parts)
            unsynced = await asyncio.to_thread(count_unsynced, parts.config.folder)
            if unsynced.files or (log_too and unsynced.log):
                await asyncio.to_thread(importlib.import_module, "promus_core.runtime.body")
                await continuity.sync(parts, has_changes=True)
            elif pull_too and await continuity.is_behind(parts):
                trouble = "Another host's changes have not arrived here."
                await continuity.sync(parts, has_changes=unsynced.log)
            parts.notices.resolve(SYNC_BEHIND)
        except Exception as error:
            if not isinstance(error, PromusError):
                logger.exception("A sync failed")
            parts.notices.notify(SYNC_BEHIND, f"{trouble} {error}")
            return False
        return True
