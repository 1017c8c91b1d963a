"""The steps of a takeover. Each can be repeated, so one that was cut short is simply run again."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import closing, suppress

import attrs

from promus_core.active_host import Takeover, remember_active, remember_takeover, was_active
from promus_core.activity import ActivityLog
from promus_core.chain import Chain, Ref, RpcError
from promus_core.checkpoint import Checkpoint, Keeper, read_checkpoint, written_by
from promus_core.clock import Clock
from promus_core.config import Config, read_toml_text
from promus_core.devnet import open_chain
from promus_core.errors import (
    ChainError,
    ConfigError,
    IdentityError,
    PromusError,
    StorageError,
    WalletError,
)
from promus_core.identity import ChainStatus, chain_status
from promus_core.ledger import UNKNOWN_SPENDING, Ledger
from promus_core.locks import Locks
from promus_core.notices import Notices
from promus_core.runtime.runtime import Runtime
from promus_core.runtime.standing import STANDBY
from promus_core.runtime.takeover.nonces import count_unrecorded_syncs
from promus_core.runtime.takeover.review import Consent, Decide, Review, Stored, decide
from promus_core.runtime.takeover.settings import apply_settings, compare_settings, split_settings
from promus_core.state import State

logger = logging.getLogger(__name__)

_ADOPTED = "adopted settings"


@attrs.frozen
class HostStatus:
    active: bool
    allowances_closed: bool
    """Today a takeover found transactions that no checkpoint explains."""


@attrs.frozen
class TakeoverResult:
    """`tx` is None if this host was active already, or did not take over."""

    config: Config
    host: HostStatus
    tx: str | None


def host_status(config: Config, clock: Clock | None = None) -> HostStatus:
    """As this host last knew it. It asks no chain."""
    clock = clock or Clock()
    with closing(State(config.folder.state_file)) as state:
        unknown = Ledger(state, clock).transactions.spent(UNKNOWN_SPENDING, clock.today())
        return HostStatus(was_active(state), unknown > 0)


async def take_over(
    config: Config, *, consent: Decide | None = None, clock: Clock | None = None
) -> TakeoverResult:
    """Make this host the active one, carrying on from the newest checkpoint of the one that is.

    Args:
        consent: A `Consent`, or an async function from a `Review` to one.
    """
    if config.identity is None:
        raise ConfigError(f"{config.name!r} has no token, so this is its only host.")
    await _pull(config, clock)
    config, tx = await _settle_in(config, consent or Consent(), clock)
    return TakeoverResult(config, host_status(config, clock), tx)


async def take_over_if_possible(
    config: Config,
    consent: Decide,
    *,
    clock: Clock | None = None,
    pull: bool = False,
    is_new: bool = False,
    kept: Collection[str] = (),
) -> Config:
    """For an agent that has just arrived, and is of use even if it has no gas or no chain.

    `is_new` says that `config.toml` was just made. The settings in `kept` are left as they are.
    """
    try:
        if pull:
            await _pull(config, clock)
        await _settle_in(config, consent, clock, is_new, kept)
    except (ChainError, IdentityError, WalletError) as error:
        logger.warning("The agent is here, but `promus takeover` is still to do. %s", error)
    return Config.load(config.name, home=config.home)


def remember_adopted(state: State, settings: str, held_back: Collection[str] = ()) -> None:
    """Keep the other host's settings as they were taken, so that later edits made here stay."""
    with state.transaction():
        state.store(_ADOPTED).set("text", settings)
        state.store(_ADOPTED).set("held back", list(held_back))


async def _pull(config: Config, clock: Clock | None) -> None:
    async with Runtime(config, auto_sync=False, clock=clock) as agent:
        status = await _read_status(config, agent.require(Chain), agent.require(State))
        if status.behind and not status.active_here:
            try:
                await agent.sync()
            except StorageError as error:
                logger.warning("The newest checkpoint may be missing. %s", error)


async def _settle_in(
    config: Config,
    consent: Decide,
    clock: Clock | None,
    is_new: bool = False,
    kept: Collection[str] = (),
) -> tuple[Config, str | None]:
    """Review the checkpoints that are on disk, and do what the operator agrees to."""
    clock = clock or Clock()
    async with Locks(config.folder.locks).hold("takeover"):
        with closing(State(config.folder.state_file)) as state:
            async with open_chain(config) as chain:
                status = await _read_status(config, chain, state)
                if status.active_here != was_active(state):
                    remember_active(state, status.active_here, await chain.block_number())
            if status.active_here and not is_new:
                await decide(consent, Review(active_host=status.active_host, can_take_over=False))
                return config, None
            review, checkpoint = _review(config, state, status, is_new, kept)
            agreed = await decide(consent, review)
            if agreed.checkpoint:
                keeper = Keeper(config.folder, state, clock)
                await asyncio.to_thread(keeper.take_in_logs)
                if checkpoint:
                    config = _apply(config, state, review, checkpoint, agreed.trust)
                    Ledger(state, clock).note_allowances_edited()
                    await asyncio.to_thread(keeper.adopt, checkpoint)
        if status.active_here or not agreed.take_over:
            return config, None
        async with Runtime(config, auto_sync=False, clock=clock) as agent:
            return config, await _become_active(agent, clock)


async def _read_status(config: Config, chain: Chain, state: State) -> ChainStatus:
    status = await chain_status(config, chain, state.host_id)
    if not status.keys_current:
        raise IdentityError(
            f"{status.ref} has other keys than this host, and belongs to {status.owner}. "
            f"If that is you, run `promus restore {status.ref}`."
        )
    return status


def _review(
    config: Config, state: State, status: ChainStatus, is_new: bool, kept: Collection[str]
) -> tuple[Review, Checkpoint | None]:
    review = Review(active_host=status.active_host, can_take_over=not status.active_here)
    hosts = [host for host in written_by(config.folder) if is_new or host != state.host_id]
    if status.active_host in hosts:
        hosts = [status.active_host]
    # Otherwise the active host never synced, or there is none, and the newest is the best.
    readable = {}
    for host in hosts:
        try:
            readable[host] = read_checkpoint(config.folder, host)
        except StorageError as error:
            review = attrs.evolve(review, problem=str(error))
    if not readable:
        return review, None
    host = max(readable, key=lambda host: readable[host].state.written_at)
    checkpoint = readable[host]
    try:
        theirs = split_settings(checkpoint.settings)
    except ConfigError as error:
        return attrs.evolve(review, problem=f"The checkpoint is damaged. {error}"), None
    ours = split_settings(read_toml_text(config.folder.config_file))
    settled = set(kept)
    if (adopted := state.store(_ADOPTED).get("text")) is not None and not is_new:
        before, held_back = split_settings(adopted), state.store(_ADOPTED).get("held back", [])
        settled |= {key for key in ours | theirs if before.get(key) == theirs.get(key)}
        settled -= set(held_back)
    portable = checkpoint.portable.items()
    return attrs.evolve(
        review,
        host=host,
        written_at=checkpoint.state.written_at,
        settings=compare_settings(config, ours, theirs, settled) if theirs else (),
        portable=tuple(Stored(name, tuple(each.values)) for name, each in portable if each.values),
        cursors=tuple(checkpoint.state.cursors),
        paused=checkpoint.state.paused,
        problem=None,
    ), checkpoint


def _apply(
    config: Config, state: State, review: Review, checkpoint: Checkpoint, trust: bool
) -> Config:
    config = apply_settings(config, review.settings, trust=trust)
    held_back = [each.key for each in review.settings if not each.is_applied(trust)]
    remember_adopted(state, checkpoint.settings, held_back)
    return config


async def _become_active(agent: Runtime, clock: Clock) -> str | None:
    config, wallet = agent.config, agent.wallet
    chain, state, ledger = agent.require(Chain), agent.require(State), agent.require(Ledger)
    assert config.identity is not None
    ref, syncs = Ref.parse(config.identity.ref, config), 0
    await wallet.reconcile()
    with suppress(RpcError):  # a node that keeps no old logs explains nothing, which is safe
        syncs = await count_unrecorded_syncs(chain, ref, wallet.address, ledger)
    # Recorded first too, since a gateway on this host starts as soon as it sees the transaction.
    takeover = Takeover(await chain.block_number(), clock.now())
    remember_takeover(state, takeover)
    if receipt := await wallet.take_over(unrecorded_syncs=syncs):
        takeover = Takeover(receipt.block, clock.now())
    remember_takeover(state, takeover)
    remember_active(state, True, takeover.block)
    state.store(_ADOPTED).clear()
    agent.require(Notices).resolve(STANDBY)
    agent.require(ActivityLog).record("takeover", block=takeover.block)
    try:
        await agent.sync()
    except PromusError as error:
        logger.warning("This host is active, but its checkpoint is not published. %s", error)
    return receipt.hash if receipt else None
