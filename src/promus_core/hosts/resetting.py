"""Removes an agent from this host, unless that would lose something for good."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from pathlib import Path

import attrs

from promus_core.chain import format_ether
from promus_core.checkpoint import Keeper, News
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError, PromusError
from promus_core.files import TEMPORARY_PREFIX, remove_tree
from promus_core.history import verify_agent
from promus_core.home import AgentFolder, devnet_folder, in_use_file
from promus_core.identity import chain_status, retired_wallet_keys
from promus_core.locks import Locks
from promus_core.snapshot import count_unsynced, disk_errors
from promus_core.state import State
from promus_core.wallet import address_of


@attrs.frozen(kw_only=True)
class Removal:
    """`losses` cannot be had back, and stop a reset that is not forced. `cautions` do not."""

    name: str
    folder: Path
    ref: str | None
    losses: tuple[str, ...]
    cautions: tuple[str, ...]


async def reset_agent(
    name: str | None = None,
    *,
    home: str | os.PathLike[str] | None = None,
    force: bool = False,
    confirm: Callable[[Removal], Awaitable[object]] | None = None,
) -> Removal:
    """Delete one agent's folder and workspaces. Its token, its blocks and all else stay.

    Args:
        name: Defaults to the agent in use. One whose `config.toml` is broken must be named.
        confirm: Sees what is about to go, and may raise to stop it.
    """
    blank = Config(name=name or Config.load(home=home).name, home=home, embedded=False)
    folder = blank.folder
    if not folder.is_ours:
        raise ConfigError(f"There is no agent {name!r} in {blank.home}. See `promus agents list`.")
    if devnet_folder(blank.home).resolve().is_relative_to(folder.root.resolve()):
        raise ConfigError(f"The devnet is inside {folder.root}. Move it out first.")
    async with AsyncExitStack() as held:
        await _hold_still(held, blank)
        removal = await _assess(blank)
        if removal.losses and not force:
            raise ConfigError(f"{' '.join(removal.losses)} To reset even so, pass --force.")
        if confirm:
            await confirm(removal)
    with disk_errors():
        await asyncio.to_thread(_remove, blank)
    return removal


async def _hold_still(held: AsyncExitStack, blank: Config) -> None:
    locks = Locks(blank.folder.locks)
    try:
        async with asyncio.timeout(0):
            await held.enter_async_context(locks.hold("serve"))
    except TimeoutError:
        raise ConfigError(f"{blank.name!r} is running. Stop it: `promus gateway stop`.") from None
    await held.enter_async_context(locks.hold("sync"))


async def _assess(blank: Config) -> Removal:
    losses: list[str] = []
    cautions = ["Its sessions, its guests' notes and its workspaces are never synced, and will go."]
    ref = None
    try:
        config = Config.load(blank.name, home=blank.home)
        if config.identity is None:
            losses.append("It has no token, so its only copy is here: `promus export` it.")
        else:
            ref = config.identity.ref
            await asyncio.to_thread(_assess_disk, config.folder, losses, cautions)
            await _assess_chain(config, losses, cautions)
    except PromusError as error:
        losses.append(f"Cannot tell whether it could be restored. {error}")
    return Removal(
        name=blank.name,
        folder=blank.folder.root,
        ref=ref,
        losses=tuple(losses),
        cautions=tuple(cautions),
    )


def _assess_disk(folder: AgentFolder, losses: list[str], cautions: list[str]) -> None:
    with closing(State(folder.state_file)) as state:
        Keeper(folder, state, Clock()).write(News.DUE)
    unsynced = count_unsynced(folder)
    if unsynced.files:
        losses.append(f"{unsynced.files} memory file(s) are unsynced: run `promus sync`.")
    elif unsynced.log:
        cautions.append(
            "Its newest log, settings or ledger are unsynced; `promus sync` keeps them."
        )


async def _assess_chain(config: Config, losses: list[str], cautions: list[str]) -> None:
    async with open_chain(config) as chain:
        with closing(State(config.folder.state_file)) as state:
            status = await chain_status(config, chain, state.host_id)
        # Keys that were replaced here are lost with the folder, unless the keystore has them too.
        published = retired_wallet_keys(config) if status.keys_current else []
        earlier = {file.stem.removeprefix("keys-") for file in config.folder.root.glob("keys-0x*")}
        for address in sorted(earlier - set(map(address_of, published))):
            if balance := await chain.balance(address):
                holds = f"Its earlier wallet {address} holds {format_ether(balance)}"
                losses.append(f"{holds}, and only {config.folder.root} has the key.")
    balance = int(status.balance_wei)
    money = f"Its wallet holds {format_ether(balance)}" if balance else None
    if not status.keys_current:
        losses.append("Its token has other keys now, so this may be the only copy of its notes.")
        losses += [f"{money}: run `promus drain`."] if money else []
        return
    drill = await verify_agent(config, repair=False)
    if not drill.restorable:
        losses.append("No store holds all of it, so its only copy is here: run `promus verify`.")
        losses += [f"{money}."] if money else []
        return
    if money:
        cautions.append(f"{money}, which only a restore by {status.owner} can reach again.")
    if all(copy.on_this_machine for copy in drill.copies if copy.whole):
        cautions.append("Its blocks, which stay, are stored only on this machine.")
    if status.active_here:
        cautions.append("This is its active host, so nothing will listen until another takes over.")


def _remove(blank: Config) -> None:
    # Renamed first, so that a crash leaves no half of an agent.
    for folder in (blank.folder.workspaces, blank.folder.root):
        if os.path.lexists(folder):
            folder.rename(blank.home / f"{TEMPORARY_PREFIX}reset-{os.urandom(8).hex()}")
    if (chosen := in_use_file(blank.home)).exists() and chosen.read_text().strip() == blank.name:
        chosen.unlink()
    for doomed in blank.home.glob(f"{TEMPORARY_PREFIX}reset-*"):
        doomed.unlink() if doomed.is_symlink() else remove_tree(doomed)
