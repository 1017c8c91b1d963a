"""What the chain says of this host. Importing this loads web3."""

import attrs

from promus_core.active_host import (
    Takeover,
    changed_at,
    last_takeover,
    remember_active,
    remember_takeover,
    was_active,
)
from promus_core.chain import ZERO_ADDRESS, Chain, Ref
from promus_core.identity import Syncer
from promus_core.notices import Notices
from promus_core.runtime.wiring import Parts
from promus_core.storage import BlockStore

STANDBY = "core:not the active host"
KEYS_GONE = "core:keys replaced"


@attrs.frozen
class Standing:
    """`holds_keys` is false once the token was transferred, or given keys that this host lacks."""

    is_active: bool
    holds_keys: bool

    def tell_if_standby(self, notices: Notices) -> None:
        if self.holds_keys and not self.is_active:
            notices.notify(
                STANDBY,
                "This is not the active host, so listeners and schedules do not run here. "
                "To move them here, run `promus takeover`.",
            )


async def read_standing(parts: Parts) -> Standing:
    """Also remembers the answer, and tells the operator once if this host's keys are no good."""
    config, state = parts.config, parts.state
    assert config.identity is not None
    ref, chain = Ref.parse(config.identity.ref, config), parts.services.require(Chain)
    block = await chain.block_number()
    if not chain.network.local:  # a node that lags must not undo what a newer one said
        block = max(block, changed_at(state))
    record = await chain.read(ref.nft.call("agentOf", ref.token), block=block)
    holds_keys = record["writer"] == parts.body.wallet.address
    is_active = holds_keys and record["activeHost"].hex().startswith(state.host_id)

    if is_active != was_active(state):
        takeover = last_takeover(state)
        if is_active and not (takeover and takeover.block >= changed_at(state)):
            remember_takeover(state, Takeover(block, parts.clock.now()))  # the owner named it
        remember_active(state, is_active, block)
    if is_active:
        parts.notices.resolve(STANDBY)
    if holds_keys:
        parts.notices.resolve(KEYS_GONE)
    elif record["writer"] == ZERO_ADDRESS or record["owner"] != config.identity.operator:
        message = f"{ref} was transferred to {record['owner']}, so this host no longer serves it."
        fix = "After a sale, run `promus handover finish`."
        parts.notices.notify(
            KEYS_GONE, f"{message} Your notes stay in {config.folder.memory}. {fix}"
        )
    else:
        message = f"{ref} has new keys, so this process no longer serves it."
        parts.notices.notify(KEYS_GONE, f"{message} Run `promus restore {ref}`, and restart it.")
    return Standing(is_active, holds_keys)


async def has_news_to_pull(parts: Parts) -> bool:
    """Whether another host has published something that this one can read."""
    return await _syncer(parts).is_behind() and (await read_standing(parts)).holds_keys


async def replicate(parts: Parts) -> None:
    await _syncer(parts).replicate()


def _syncer(parts: Parts) -> Syncer:
    require = parts.services.require
    return Syncer(parts.config, require(Chain), parts.body.wallet, require(BlockStore))
