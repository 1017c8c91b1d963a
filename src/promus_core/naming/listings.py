"""ERC-8004 listings, and the vault's record of which token each belongs to."""

import re
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Literal, Self, TypeAlias

import attrs

from promus_core.chain import (
    AGENT_NFT,
    Chain,
    NotDeployed,
    Ref,
    Reverted,
    find_network,
    known_networks,
    parse_address,
    suite_of,
)
from promus_core.config import Config
from promus_core.devnet import open_chain

Custody: TypeAlias = Literal["simple", "vault"]

NAME_KEY = "ens"
"""The metadata entry in which a listing claims an ENS name. No writer can set it."""

_CUSTODIES: tuple[Custody | None, ...] = (None, "simple", "vault")
_ID = "([0-9]{1,77})"
_FULL = re.compile(rf"eip155:([0-9]{{1,20}}):(0x[0-9a-f]{{40}})[/:]{_ID}", re.IGNORECASE)
_SHORT = re.compile(rf"(?:(?:([\w.-]{{1,64}}):)?listing:)?{_ID}", re.IGNORECASE)


@attrs.frozen
class ListingId:
    """What ERC-8004 calls an agent's registry and id. Ids count from 0."""

    chain_id: int
    registry: str
    number: int

    def __str__(self) -> str:
        return f"{self.agent_registry}/{self.number}"

    @property
    def agent_registry(self) -> str:
        return f"eip155:{self.chain_id}:{self.registry}"

    @classmethod
    def on(cls, chain: Chain, number: int) -> Self:
        return cls(chain.network.chain_id, chain.contracts.identity_registry.address, number)

    @classmethod
    def parse(cls, text: str, config: Config) -> Self | None:
        """Read `7`, `listing:7`, `<network>:listing:7` or the full form. None for anything else."""
        if short := _SHORT.fullmatch(text.strip()):
            network = find_network(config, short[1])
            return cls(network.chain_id, suite_of(network).identity_registry.address, int(short[2]))
        if full := _FULL.fullmatch(text.strip()):
            for network in known_networks(config).values():
                registry = network.identity_registry or ""
                if (network.chain_id, registry.lower()) == (int(full[1]), full[2].lower()):
                    return cls(network.chain_id, parse_address(full[2]), int(full[3]))
        return None


def chain_for(
    config: Config, chain_id: int, at_hand: Chain | None = None
) -> AbstractAsyncContextManager[Chain]:
    """A connection to that chain: the one at hand, left open, if it will do."""
    if at_hand and at_hand.network.chain_id == chain_id:
        return nullcontext(at_hand)
    return open_chain(config, chain_id)


async def token_of(chain: Chain, listing: int) -> Ref | None:
    """The token whose owner linked this listing, if the link still holds."""
    try:
        token = await chain.read(chain.contracts.vault.call("agentOf", listing))
    except NotDeployed:
        return None
    return Ref(chain.network.chain_id, AGENT_NFT.address, token) if token else None


async def listing_of(chain: Chain, ref: Ref) -> tuple[int, Custody] | None:
    if ref.contract != AGENT_NFT.address:
        return None
    try:
        found = await chain.read(chain.contracts.vault.call("listingOf", ref.token))
    except (NotDeployed, Reverted):
        return None
    custody = _CUSTODIES[found["custody"]]
    return (found["listingId"], custody) if custody else None
