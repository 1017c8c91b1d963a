"""Where an agent stands."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from promus_core.errors import PromusError
from promus_core.notices import Notice
from promus_core.runtime.settings_report import settings_in_force
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import count_unsynced
from promus_core.storage import BlockStore

if TYPE_CHECKING:
    from promus_core.identity import ChainStatus


@attrs.frozen(kw_only=True)
class Status:
    """What needs the chain is None for an agent with no token, and when the chain is down."""

    name: str
    folder: Path
    ref: str | None = None
    agent: str | None = None
    operator: str | None = None
    balance_wei: int | None = None
    paused: bool
    unsynced: int = 0
    """How many memory files differ from what was last synced."""
    log_unsynced: bool = False
    store: str | None = None
    only_copy_is_here: bool = True
    """Losing this machine would lose the agent."""
    chain: "ChainStatus | None" = None
    problems: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    settings: dict[str, Any]


async def read_status(parts: Parts) -> Status:
    config = parts.config
    found: dict[str, Any] = {}
    problems = list(parts.plugins.problems.values())
    if config.identity:
        unsynced = await asyncio.to_thread(count_unsynced, config.folder)
        found = attrs.asdict(config.identity)
        found |= {"unsynced": unsynced.files, "log_unsynced": unsynced.log}
        try:
            store = parts.services.require(BlockStore)
            is_here = store.on_this_machine or config.network == "devnet"
            found |= {"store": store.location, "only_copy_is_here": is_here}
            chain = await parts.body.status()
            found |= {"chain": chain, "balance_wei": int(chain.balance_wei)}
        except PromusError as error:
            problems.append(str(error))
    return Status(
        name=config.name,
        folder=config.folder.root,
        paused=parts.pause.is_on,
        problems=tuple(problems),
        notices=tuple(parts.notices.open()),
        settings=settings_in_force(config),
        **found,
    )
