"""Looks up one listing, or searches them all."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import cache

import attrs

from promus_core import BlockStore, Config, ConfigError, PromusError
from promus_core.chain import Chain, MissingDependency, NotDeployed, Reverted
from promus_core.devnet import open_chain
from promus_core.naming import (
    Custody,
    ListingId,
    chain_for,
    listing_of,
    normal_name,
    open_ens,
    resolve_ref,
    token_of,
)
from promus_core.plugins import Plugins
from promus_core.safe_http import SafeHttp
from promus_plugin_onchain.cards import (
    ENS,
    TOKEN,
    AgentCard,
    Fetcher,
    Service,
    Unreadable,
)
from promus_plugin_onchain.discovery.index import Index
from promus_plugin_onchain.discovery.reputation import Reputation, read_reputation
from promus_plugin_onchain.listing import read_entry, read_standing
from promus_plugin_onchain.names import registration_key
from promus_plugin_onchain.settings import settings_of

MOST_HITS = 100

_FETCH_SECONDS = 2


@attrs.frozen(kw_only=True)
class Hit:
    agent_id: int
    listing: str
    ref: str | None
    """The token whose owner linked this listing. What the card claims plays no part in it."""
    card: AgentCard


@attrs.frozen(kw_only=True)
class Results:
    hits: tuple[Hit, ...]
    caught_up: bool
    unfetched: int
    """Listings whose files have yet to be fetched, and so were not searched."""
    unreadable: int


@attrs.frozen(kw_only=True)
class Found:
    agent_id: int
    listing: str
    ref: str | None
    """The token whose owner linked this listing. What the card claims plays no part in it."""
    verified: bool
    """The token is linked to the listing, and the listing's file names that token."""
    owner: str
    custody: Custody | None
    wallet: str | None
    """The listing's `agentWallet`, unless it is known to be a former one."""
    ens: str | None
    """A name that the listing claims, and whose records name the listing."""
    card: AgentCard | None
    services: tuple[Service, ...]
    reputation: Reputation
    problems: tuple[str, ...]


def is_reference(text: str) -> bool:
    """Whether it names one agent, and is not words to search for, as node.js would be."""
    text = text.strip().lower()
    is_numbered = text.isdecimal() or (":" in text and text[-1].isdecimal())
    return len(text.split()) == 1 and (is_numbered or text.endswith(".eth"))


class Directory:
    """Every card is a stranger's: its text is cut to plain lines, and none of it is checked."""

    def __init__(
        self, config: Config, chain: Chain, http: SafeHttp, store: Callable[[], BlockStore]
    ) -> None:
        self._config = config
        self._chain = chain
        self._settings = settings_of(config).discovery
        self._fetcher = Fetcher(chain.network, self._settings, http, store)

    async def look_up(self, text: str) -> Found:
        """By a token's reference, a listing's id or an ENS name."""
        if listing := ListingId.parse(text, self._config):
            async with chain_for(self._config, listing.chain_id, self._chain) as chain:
                return await self._describe(chain, listing)
        ref = await resolve_ref(text, self._config, self._chain)
        async with chain_for(self._config, ref.chain_id, self._chain) as chain:
            if found := await listing_of(chain, ref):
                return await self._describe(chain, ListingId.on(chain, found[0]))
        raise ConfigError(f"{ref} has no listing. Its operator can run `promus listing register`.")

    async def search(
        self, query: str, *, limit: int = 10, seconds: float | None = None, refresh: bool = False
    ) -> Results:
        """The best matches by name, skill and description, once the index has caught up.

        Args:
            seconds: How long to catch up for. A later search goes on from there.
            refresh: Fetch every file that is not on chain, again if need be, however long it takes.
        """
        if not 0 < limit <= MOST_HITS:
            raise ConfigError(f"A search gives from 1 to {MOST_HITS} listings, not {limit}.")
        chain, caught_up = self._chain, False
        await chain.require(chain.contracts.identity_registry)
        folder = self._config.home / "listings"
        with closing(Index(folder, chain, self._settings.start_block)) as index:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await index.catch_up()
                    caught_up = True
            await index.fetch(self._fetcher, math.inf if refresh else _FETCH_SECONDS, again=refresh)
            cards, (unfetched, unreadable) = index.search(query, limit), index.unread()
        refs = await asyncio.gather(*(token_of(chain, number) for number, _card in cards))
        hits = tuple(
            Hit(
                agent_id=number,
                listing=str(ListingId.on(chain, number)),
                ref=str(ref) if ref else None,
                card=card,
            )
            for (number, card), ref in zip(cards, refs, strict=True)
        )
        return Results(hits=hits, caught_up=caught_up, unfetched=unfetched, unreadable=unreadable)

    async def _describe(self, chain: Chain, listing: ListingId) -> Found:
        registry, number = chain.contracts.identity_registry, listing.number
        try:
            owner = await chain.read(registry.call("ownerOf", number))
        except Reverted as error:
            network = chain.network.name
            raise ConfigError(
                f"There is no listing {number} on {network}. Check the id."
            ) from error
        problems = []
        ref = await token_of(chain, number)
        standing = await read_standing(chain, ref) if ref else None
        entry = standing or await read_entry(chain, number)
        if is_stale := standing is not None and standing.wallet not in (None, standing.writer):
            problems.append("Its wallet is no longer the agent's. Pay the agent's reference.")
        try:
            file = await self._fetcher.registration(entry.uri)
        except Unreadable as error:
            file = None
            problems.append(str(error))
        claimed = file.endpoint(TOKEN) if file else ""
        verified = ref is not None and claimed.lower() == str(ref).lower()
        if claimed and not verified:
            problems.append("Its file names a Promus agent whose owner did not link this listing.")
        elif ref and file and not claimed:
            problems.append("Its file does not name the token that it is linked to.")
        claim = file.endpoint(ENS) if file else ""
        if standing and claim != standing.name:
            claim = ""  # whoever has the agent's key can write the file, but not the owner's claim
        name = await self._confirmed_name(listing, claim, problems) if claim else None
        return Found(
            agent_id=number,
            listing=str(listing),
            ref=str(ref) if ref else None,
            verified=verified,
            owner=standing.owner if standing else owner,
            custody=standing.custody if standing else None,
            wallet=None if is_stale else entry.wallet,
            ens=name,
            card=file.card if file else None,
            services=file.services if file else (),
            reputation=await _reputation(chain, number, ref.token if ref else None, problems),
            problems=tuple(problems),
        )

    async def _confirmed_name(
        self, listing: ListingId, claim: str, problems: list[str]
    ) -> str | None:
        try:
            name = normal_name(claim)
        except ConfigError:
            problems.append("It claims an ENS name that is not valid.")
            return None
        try:
            async with open_ens(self._config) as ens:
                if await ens.text(name, registration_key(listing)):
                    return name
            problems.append("It claims an ENS name whose records do not name it.")
        except PromusError as error:
            problems.append(f"Its ENS name could not be checked. {error}")
        return None


async def _reputation(
    chain: Chain, listing: int, token: int | None, problems: list[str]
) -> Reputation:
    try:
        return await read_reputation(chain, listing, token)
    except (MissingDependency, NotDeployed) as error:
        problems.append(str(error))
        return Reputation(complete=False)


@asynccontextmanager
async def open_directory(
    config: Config, *, http: SafeHttp | None = None
) -> AsyncIterator[Directory]:
    """The listings on the config's network. It needs no agent: `Config(network=...)` will do."""
    async with AsyncExitStack() as exits:

        @cache
        def store() -> BlockStore:
            opened = Plugins(config).open_store(config)
            exits.push_async_callback(opened.aclose)
            return opened

        chain = await exits.enter_async_context(open_chain(config))
        yield Directory(config, chain, http or await exits.enter_async_context(SafeHttp()), store)
