"""The one reading of a `REF` or a payee. A link counts only when both of its ends agree."""

from promus_core.chain import Chain, Ref, parse_address
from promus_core.config import Config
from promus_core.errors import ConfigError
from promus_core.naming.listings import NAME_KEY, ListingId, chain_for, listing_of, token_of
from promus_core.naming.names import TOKEN_RECORD, is_name, normal_name, open_ens


def is_alias(text: str, config: Config) -> bool:
    """Whether it is an ENS name or a marked listing id, which only a network can resolve."""
    return is_name(text) or (":" in text and ListingId.parse(text, config) is not None)


async def resolve_ref(text: str, config: Config, chain: Chain | None = None) -> Ref:
    """The token that a reference, a listing's id or an ENS name stands for.

    A reference asks no network. `chain` is used if it is the right one.
    """
    if is_name(text):
        name = normal_name(text)
        async with open_ens(config) as ens:
            claim = await ens.text(name, TOKEN_RECORD)
        if not claim:
            raise ConfigError(f"{name} names no Promus agent. Check the name.")
        return await _confirm(name, claim, config, chain)
    if listing := ListingId.parse(text, config):
        async with chain_for(config, listing.chain_id, chain) as there:
            if ref := await token_of(there, listing.number):
                return ref
        raise ConfigError(
            f"Listing {listing.number} on {there.network.name} is linked to no Promus agent. "
            f"Check the id. A token is written {there.network.name}:TOKEN."
        )
    return Ref.parse(text, config)


async def resolve_payee(text: str, config: Config, chain: Chain) -> Ref | str:
    """An agent, or else an address on `chain`. A bare number is too easily an amount."""
    if not is_name(text):
        return await resolve_ref(text, config, chain) if ":" in text else parse_address(text)
    name = normal_name(text)
    async with open_ens(config) as ens:
        if not (claim := await ens.text(name, TOKEN_RECORD)):
            return await ens.address_on(name, chain.network.chain_id)
    # An agent's address record is not used: it goes stale when the agent's keys change.
    return await _confirm(name, claim, config, chain)


async def _confirm(name: str, claim: str, config: Config, chain: Chain | None) -> Ref:
    try:
        ref = Ref.parse(claim, config)
    except ConfigError as error:  # not quoted, since a stranger wrote it
        raise ConfigError(
            f"The {TOKEN_RECORD} record of {name} is no agent's reference. Ask its owner for one."
        ) from error
    async with chain_for(config, ref.chain_id, chain) as there:
        if listing := await listing_of(there, ref):
            registry = there.contracts.identity_registry
            if (
                await there.read(registry.call("getMetadata", listing[0], NAME_KEY))
                == name.encode()
            ):
                return ref
    raise ConfigError(
        f"{name} points to an agent that does not claim that name, so it is not believed. "
        "If the agent is yours, run `promus ens link`."
    )
