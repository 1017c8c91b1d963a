"""Brings the agent's listing to what its operator wants, from wherever it stands."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import attrs
import tomlkit

from promus_core import BlockStore, ConfigError, IdentityError, PluginError
from promus_core.chain import Call, Chain, Ref, parse_address
from promus_core.config_file import edit_config
from promus_core.memory import Skills
from promus_core.naming import Custody, ListingId
from promus_core.safe_http import SafeHttp
from promus_core.storage import digest_of
from promus_core.wallet import OperatorWallet, Wallet, open_operator
from promus_plugin_onchain.cards import AgentCard, Fetcher, Unreadable
from promus_plugin_onchain.listing.drafting import Draft, make_draft, public_skills
from promus_plugin_onchain.listing.holding import Holder
from promus_plugin_onchain.listing.standing import (
    Entry,
    Host,
    Standing,
    identity_of,
    read_entry,
    read_standing,
)
from promus_plugin_onchain.settings import Profile, settings_of

T = TypeVar("T")
Review: TypeAlias = Callable[[T], Awaitable[object]] | None
"""Sees what is about to be published, and raises to stop it."""

_AS_IT_IS = Profile()


@attrs.frozen(kw_only=True)
class Published:
    agent_id: int
    listing: str
    ref: str
    custody: Custody
    card: AgentCard
    registration: dict[str, Any]
    txs: tuple[str, ...]


class Listing:
    """The listing of an open agent. Use it with `async with`.

    Each change reads the chain and sends only what is missing, so one that was cut short can be
    repeated. The operator's wallet is opened only if it is needed, and `operator` replaces it.
    """

    def __init__(self, agent: Host, operator: OperatorWallet | None = None) -> None:
        self.config = agent.config
        self.identity = identity_of(agent.config)
        self.ref = Ref.parse(self.identity.ref, agent.config)
        self.chain = agent.require(Chain)
        self.sent: list[str] = []
        self._agent = agent
        self._operator = operator
        self._settings = settings_of(agent.config)
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self._exits.aclose()

    async def standing(self) -> Standing | None:
        return await read_standing(self.chain, self.ref)

    async def listed(self) -> Standing:
        if standing := await self.standing():
            return standing
        raise ConfigError("The agent has no listing. Run `promus listing register`.")

    async def draft(self, standing: Entry | None, changes: Profile = _AS_IT_IS) -> Draft:
        """What would be published: `changes`, over the config, over what is published now."""
        profile = changes.over(self._settings.listing)
        if None in attrs.astuple(profile):
            profile = profile.over(await self._published_profile(standing))
        skills = public_skills(self.config, self._agent.require(Skills))
        where = (standing.id, standing.name) if standing else (None, None)
        return make_draft(profile, skills, self.ref, *where)

    async def register(
        self,
        profile: Profile = _AS_IT_IS,
        *,
        custody: Custody | None = None,
        review: Review[Draft] = None,
    ) -> Published:
        """List the agent, in the vault unless `custody` says otherwise, or finish doing so."""
        if standing := await self.standing():
            draft = await self._approved(standing, profile, review)
            return await self._settle(standing, draft, custody)
        await self.chain.require(self.chain.contracts.identity_registry)
        await self.chain.require(self.chain.contracts.vault)
        holder = await self.holder()
        draft = await self._approved(None, profile, review)
        await holder.register()
        return await self._settle(await self.listed(), draft, custody)

    async def link(
        self,
        listing: str,
        profile: Profile = _AS_IT_IS,
        *,
        custody: Custody = "vault",
        review: Review[Draft] = None,
    ) -> Published:
        """Adopt a listing that the operator holds. Its reputation stays; its file is replaced."""
        wanted, standing = ListingId.parse(listing, self.config), await self.standing()
        if wanted is None or wanted != ListingId.on(self.chain, wanted.number):
            raise ConfigError(
                f"That is no listing on {self.chain.network.name}. Give its id, as 7."
            )
        if standing and standing.id == wanted:
            return await self.register(profile, custody=custody, review=review)
        if standing and standing.custody == "vault":
            raise ConfigError(
                f"The vault holds listing {standing.id.number} for this agent. "
                "Take it out first, with `promus listing custody simple`."
            )
        holder = await self.holder()
        await holder.require_held(wanted.number)
        adopted = await read_entry(self.chain, wanted.number)
        draft = await self._approved(adopted, profile, review, always=True)
        await holder.adopt(wanted.number, custody)
        return await self._settle(await self.listed(), draft)

    async def publish(
        self, profile: Profile = _AS_IT_IS, *, review: Review[Draft] = None
    ) -> Published:
        """Bring the card and the wallet up to date. In the vault, the agent sets its own card."""
        standing = await self.listed()
        return await self._settle(standing, await self._approved(standing, profile, review))

    async def set_custody(self, custody: Custody) -> Standing:
        await self._move(await self.listed(), custody)
        await self.renew_wallet()
        return await self.listed()

    async def operators(self) -> list[str]:
        """Who may set the URI besides the owner and the agent, until the keys next change."""
        call = self.chain.contracts.vault.call("operatorsOf", self.ref.token)
        return list(await self.chain.read(call))

    async def set_operator(self, address: str, *, allowed: bool) -> None:
        if (await self.listed()).custody != "vault" and allowed:
            raise ConfigError("Only the vault has operators. Run `promus listing custody vault`.")
        if ((address := parse_address(address)) in await self.operators()) != allowed:
            await (await self.holder()).set_operator(address, allowed)

    async def claim_name(self, name: str | None, draft: Draft) -> None:
        """Make the listing's end of an ENS link, or with None undo it. `draft` says the same."""
        if (standing := await self.listed()).name != name:
            await (await self.holder()).claim_name(standing, name)
        await self._settle(standing, draft)

    async def renew_wallet(self) -> None:
        if (standing := await self.listed()).wallet != standing.writer:
            holder, wallet = await self.holder(), self._agent.require(Wallet)
            await holder.set_wallet(standing, wallet.consent_to_listing)

    async def unset_stale_wallet(self) -> None:
        """So that nobody pays a former wallet. It needs no operator."""
        standing = await self.listed()
        if standing.custody == "vault" and standing.wallet not in (None, standing.writer):
            await self._housekeep(
                self.chain.contracts.vault.call("unsetStaleWallet", self.ref.token)
            )

    async def holder(self) -> Holder:
        """The operator's wallet, once it is seen to own the token."""
        owner = await self._owner()
        if self._operator is None:
            try:
                self._operator = self._agent.require(OperatorWallet)
            except PluginError:  # only a handover or a rotation lends one
                opening = open_operator(self.config, self.chain)
                self._operator = await self._exits.enter_async_context(opening)
        if self._operator.address != owner:
            raise IdentityError(
                f"The agent's owner is {owner}, but the operator's wallet is "
                f"{self._operator.address}. Use the owner's."
            )
        return Holder(self.chain, self._operator, self.ref, self.sent)

    async def _owner(self) -> str:
        token = await self.chain.read(self.ref.nft.call("agentOf", self.ref.token))
        if token["writer"] != self.identity.agent:
            raise IdentityError(
                "This host no longer has the agent's keys. "
                f"If the agent is still yours, run `promus restore {self.ref}`."
            )
        return str(token["owner"])

    async def _approved(
        self,
        standing: Entry | None,
        changes: Profile,
        review: Review[Draft],
        *,
        always: bool = False,
    ) -> Draft:
        await self._owner()
        draft = await self.draft(standing, changes)
        if review and (always or standing is None or draft.uri != standing.uri):
            await review(draft)
        self._keep(draft.profile)
        return draft

    def _keep(self, profile: Profile) -> None:
        """With the whole profile in the config, nothing that a thief publishes is kept."""

        def put(document: tomlkit.TOMLDocument) -> None:
            plugins = document.setdefault("plugin", tomlkit.table(is_super_table=True))
            own = plugins.setdefault("onchain", tomlkit.table(is_super_table=True))
            own.setdefault("listing", tomlkit.table()).update(profile.given)

        if profile != self._settings.listing and not self.config.embedded:
            edit_config(self.config, put)
        self._settings = attrs.evolve(self._settings, listing=profile)

    async def _settle(
        self, standing: Standing, draft: Draft, custody: Custody | None = None
    ) -> Published:
        """`draft` is what the operator saw. Only the listing's id is added to it."""
        standing = await self._move(standing, custody or standing.custody)
        draft = attrs.evolve(draft, listing=standing.id)
        if draft.profile.store == "ipfs":
            await self._agent.require(BlockStore).put({digest_of(draft.content): draft.content})
        if draft.uri != standing.uri:
            if standing.custody == "vault":
                vault = self.chain.contracts.vault
                await self._housekeep(vault.call("setURI", self.ref.token, draft.uri))
            else:
                await (await self.holder()).set_uri(standing, draft.uri)
        await self.renew_wallet()
        return Published(
            agent_id=standing.id.number,
            listing=str(standing.id),
            ref=str(self.ref),
            custody=standing.custody,
            card=draft.card,
            registration=draft.registration,
            txs=tuple(self.sent),
        )

    async def _move(self, standing: Standing, custody: Custody) -> Standing:
        if standing.custody == custody:
            return standing
        holder, number = await self.holder(), standing.id.number
        await (holder.adopt(number, custody) if custody == "vault" else holder.withdraw(number))
        return await self.listed()

    async def _housekeep(self, call: Call) -> None:
        self.sent.append((await self._agent.require(Wallet).housekeep(call)).hash)

    async def _published_profile(self, standing: Entry | None) -> Profile:
        profile = Profile(name=self.config.name, description="", icon="", store="chain")
        if standing is None:
            return profile
        http, store = self._agent.require(SafeHttp), partial(self._agent.require, BlockStore)
        fetcher = Fetcher(self.chain.network, self._settings.discovery, http, store)
        with suppress(Unreadable, ConfigError):  # the second for an icon that we would not take
            card = (await fetcher.registration(standing.uri)).card
            profile = Profile(name=card.name or None, description=card.description).over(profile)
            profile = Profile(icon=card.icon_url).over(profile)
        return profile
