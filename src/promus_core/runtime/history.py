"""An agent's history and its copies. Importing this loads web3.

A version is a number from `memory_history`. A path is a file, a folder or a partition, like
`user/prefs.md`, `agent/skills` or `user`. Each function takes a config that has a token.
"""

import asyncio
from contextlib import AbstractAsyncContextManager, closing
from typing import Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import PromusError
from promus_core.identity import history, open_syncer
from promus_core.identity.history import (
    FEWEST_DAYS,
    LogCheck,
    Pruned,
    Published,
    RolledBack,
    Snapshot,
    Verification,
)
from promus_core.memory import Memory
from promus_core.plugins import Plugins
from promus_core.snapshot import Progress, count_unsynced
from promus_core.state import State
from promus_core.wallet import OperatorWallet


async def memory_history(
    config: Config,
    path: str | None = None,
    *,
    limit: int = 20,
    before: int | None = None,
    diffs: bool = False,
    ref: str | None = None,
    source_url: str | None = None,
    operator: OperatorWallet | None = None,
) -> list[Snapshot]:
    """The versions that changed memory, or `path`, newest first.

    Args:
        before: Start below this version, to turn the page.
        diffs: Also compare the texts of small files.
        ref: An agent that need not be on this host. Its operator then unlocks it.
        source_url: An IPFS gateway to read from before the configured stores.
    """
    async with _published(config, ref=ref, source_url=source_url, operator=operator) as published:
        return await history.list_history(published, path, limit=limit, before=before, diffs=diffs)


async def read_memory_at(config: Config, path: str, version: int) -> bytes:
    """A file's content as it was published in that version."""
    async with _published(config) as published:
        return await history.read_at(published, path, version)


async def rollback_memory(
    config: Config, version: int, path: str | None = None, *, progress: Progress | None = None
) -> RolledBack:
    """Make `path`, or all memory, as it was in `version`, and publish that as a new version.

    Unsynced changes are published first, so a rollback can itself be rolled back.
    """
    async with open_syncer(config, Plugins(config).open_store) as syncer:
        result = await history.roll_back_files(syncer, version, path, progress)
    with Memory(config) as memory:
        await asyncio.to_thread(memory.refresh)
    if result.tx:
        _record(config, "rollback", to=version, version=result.version)
    return result


async def rollback_as_owner(
    config: Config,
    version: int,
    *,
    ref: str | None = None,
    source_url: str | None = None,
    operator: OperatorWallet | None = None,
    progress: Progress | None = None,
) -> RolledBack:
    """Point the token back at `version`, with the operator's wallet. Hosts follow as they sync.

    It works when the newest version is junk or lost, and when the agent's wallet is empty.
    """
    async with _published(
        config, ref=ref, source_url=source_url, operator=operator, progress=progress
    ) as published:
        return await history.roll_back_heads(published, version, operator)


async def prune_memory(
    config: Config,
    *,
    keep_days: float = FEWEST_DAYS,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Pruned:
    """Remove, from the store and each replica, the blocks that only older versions need."""
    async with _published(config, progress=progress) as published:
        return await history.prune(published, keep_days, dry_run=dry_run)


async def replicate_agent(config: Config, *, progress: Progress | None = None) -> None:
    """Finish copying the last sync to the replicas. `status()` tells how each stands."""
    if config.storage.replicas:
        async with open_syncer(config, Plugins(config).open_store) as syncer:
            await syncer.replicate(progress)


async def verify_agent(
    config: Config, *, repair: bool = True, progress: Progress | None = None
) -> Verification:
    """Rebuild every file from the stores, and check each copy block by block.

    With `repair`, a copy gets what it lacks from the others. If a block is in none of them,
    this host's files are published anew, which costs one transaction.
    """

    async def drill() -> Verification:
        async with _published(config, progress=progress) as published:
            return await history.verify(published, repair=repair)

    found = await drill()
    if repair and found.lacks_blocks:
        try:
            tx = await _publish_afresh(config, progress)
        except PromusError as error:
            found = attrs.evolve(found, problem=f"This host cannot replace what is lost. {error}")
        else:
            found = attrs.evolve(await drill(), republished=tx)
    unsynced = await asyncio.to_thread(count_unsynced, config.folder)
    return attrs.evolve(found, unsynced=unsynced.files)


async def verify_log(config: Config) -> LogCheck:
    """Check the activity log's hash chain, and this host's files, against the anchored head."""
    async with _published(config) as published:
        return await history.check_log(published)


def _published(config: Config, **options: Any) -> AbstractAsyncContextManager[Published]:
    return history.open_published(config, Plugins(config).open_store, **options)


async def _publish_afresh(config: Config, progress: Progress | None) -> str | None:
    async with (
        open_syncer(config, Plugins(config).open_store) as syncer,
        syncer.working(progress) as work,
    ):
        return (await work.sync(afresh=True)).tx


def _record(config: Config, event: str, **details: object) -> None:
    with (
        closing(State(config.folder.state_file)) as state,
        closing(ActivityLog(config.folder.activity, state.host_id, Clock())) as log,
    ):
        log.record(event, **details)
