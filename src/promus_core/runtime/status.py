"""Where an agent stands."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from promus_core.errors import PromusError
from promus_core.notices import Notice
from promus_core.runtime.settings_report import settings_in_force
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import Baseline, Copy, conflict_copies, count_unsynced, known_copies
from promus_core.storage import BlockStore, CheckedStore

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
    unsynced_paths: tuple[str, ...] = ()
    """The first few of them."""
    log_unsynced: bool = False
    conflicts: tuple[str, ...] = ()
    """Copies that a merge has made, for the operator to fold in and delete."""
    store: str | None = None
    copies: tuple[Copy, ...] = ()
    """The own store and each replica, as this host last saw them."""
    whole_copies: int = 0
    only_copy_is_here: bool = True
    """Losing this machine would lose the agent, or its last sync."""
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
        found |= {
            "unsynced": unsynced.files,
            "unsynced_paths": unsynced.paths,
            "log_unsynced": unsynced.log,
        }
        base, keystore = await asyncio.to_thread(Baseline.of, config.folder), None
        found["conflicts"] = tuple(conflict_copies(base))
        try:
            chain = await parts.body.status()
            found |= {"chain": chain, "balance_wei": int(chain.balance_wei)}
            keystore = bytes.fromhex(chain.keystore.removeprefix("0x"))
            for service in parts.services.having("before_status"):
                await service.before_status()
        except PromusError as error:
            problems.append(str(error))
        try:
            found |= _copies(parts, base, keystore)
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


def _copies(parts: Parts, base: Baseline, keystore: bytes | None) -> dict[str, Any]:
    own = CheckedStore(parts.services.require(BlockStore)).own
    copies = known_copies(parts.config, base, own, keystore)
    whole = [copy for copy in copies if copy.current]
    is_here = parts.config.network == "devnet" or all(copy.on_this_machine for copy in whole)
    return {
        "store": own.location,
        "copies": copies,
        "whole_copies": len(whole),
        "only_copy_is_here": is_here,
    }
