"""Where an agent stands on its chain."""

import asyncio

import attrs

from promus_core.chain import Chain, to_hex
from promus_core.config import Config
from promus_core.identity.host_keys import load_keys
from promus_core.identity.tokens import host_word, own_ref, read_token
from promus_core.snapshot import NO_HEAD, Baseline


@attrs.frozen(kw_only=True)
class ChainStatus:
    """`writer` is None while the token is unclaimed. `balance_wei` is this host's agent wallet's.

    `behind` means that there are published heads which this host has not taken in.
    `keys_current` is false after a rekey or a transfer.
    """

    ref: str
    network: str
    owner: str
    writer: str | None
    balance_wei: str
    keystore: str
    heads: dict[str, str | None]
    version: int
    epoch: int
    tenure: int
    behind: bool
    keys_current: bool
    active_host: str | None
    active_here: bool


async def chain_status(config: Config, chain: Chain, host_id: str) -> ChainStatus:
    token = await read_token(chain, own_ref(config))
    assert config.identity
    cached = load_keys(config.folder)
    base = await asyncio.to_thread(Baseline.of, config.folder)
    return ChainStatus(
        ref=str(token.ref),
        network=chain.network.name,
        owner=token.owner,
        writer=token.writer,
        balance_wei=str(await chain.balance(cached.agent if cached else config.identity.agent)),
        keystore=to_hex(token.keystore),
        heads={
            slot: None if head == NO_HEAD else to_hex(head) for slot, head in token.heads.items()
        },
        version=token.position.version,
        epoch=token.epoch,
        tenure=token.tenure,
        behind=token.is_ahead_of(base),
        keys_current=cached is not None and cached.agent == token.writer,
        active_host=token.active_host[:16].hex() if any(token.active_host) else None,
        active_here=token.active_host == host_word(host_id),
    )
