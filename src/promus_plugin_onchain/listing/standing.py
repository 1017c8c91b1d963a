"""What the chain says of an agent's listing."""

import asyncio
from collections.abc import Callable
from typing import Protocol, TypeVar

import attrs

from promus_core import Config, ConfigError
from promus_core.chain import ZERO_ADDRESS, Chain, Ref
from promus_core.config import Identity
from promus_core.naming import NAME_KEY, Custody, ListingId, listing_of, normal_name
from promus_plugin_onchain.cards import read_uri

T = TypeVar("T")


class Host(Protocol):
    """An open `Runtime`, or a plugin's context."""

    @property
    def config(self) -> Config: ...

    def require(self, service: Callable[..., T]) -> T: ...


@attrs.frozen(kw_only=True)
class Entry:
    """Any listing, linked to an agent or not."""

    id: ListingId
    uri: str
    wallet: str | None
    name: str | None
    """The ENS name that its holder claims."""


@attrs.frozen(kw_only=True)
class Standing(Entry):
    """An agent's listing. Its `wallet` is stale unless it is the `writer`."""

    custody: Custody
    owner: str
    """The token's, who controls the listing in either custody."""
    writer: str


def identity_of(config: Config) -> Identity:
    if config.identity is None:
        raise ConfigError("A listing needs a token. Make an agent with `promus init`.")
    return config.identity


async def read_standing(chain: Chain, ref: Ref) -> Standing | None:
    if (found := await listing_of(chain, ref)) is None:
        return None
    entry = attrs.asdict(await read_entry(chain, found[0]), recurse=False)
    token = await chain.read(ref.nft.call("agentOf", ref.token))
    return Standing(**entry, custody=found[1], owner=token["owner"], writer=token["writer"])


async def read_entry(chain: Chain, number: int) -> Entry:
    registry = chain.contracts.identity_registry
    uri, wallet, claim = await asyncio.gather(
        read_uri(chain, number),
        chain.read(registry.call("getAgentWallet", number)),
        chain.read(registry.call("getMetadata", number, NAME_KEY)),
    )
    return Entry(
        id=ListingId.on(chain, number),
        uri=uri,
        wallet=None if wallet == ZERO_ADDRESS else wallet,
        name=_name_in(claim),
    )


def _name_in(claim: bytes) -> str | None:
    try:
        return name if (name := normal_name(claim.decode())).encode() == claim else None
    except (ConfigError, UnicodeDecodeError):
        return None
