"""Who is who. An address is a token; trust belongs to one owner's time with it."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, NamedTuple

import attrs

from promus_core import Chain, ConfigError, IdentityError, Peer, PluginContext, Wallet, crypto
from promus_core.chain import AGENT_NFT, ZERO_ADDRESS, Ref, Reverted
from promus_core.identity import Anchor, HistoryGone, read_token, walk_history
from promus_core.naming import resolve_ref

_LARGEST_ID = 2**63 - 1


class Party(NamedTuple):
    token: int
    tenure: int


@attrs.frozen
class Addressee:
    party: Party
    epoch: int
    inbox_key: bytes


class Directory:
    def __init__(self, ctx: PluginContext) -> None:
        if ctx.config.identity is None:
            raise ConfigError("Messages and jobs need a token. Make an agent with `promus init`.")
        self._ctx = ctx
        self._operator = ctx.config.identity.operator
        self._chain = ctx.require(Chain)
        self.chain_id = self._chain.network.chain_id
        self.own_token, _ = self.parse(ctx.config.identity.ref)
        self._me: Party | None = None

    def parse(self, text: str) -> tuple[int, int | None]:
        """The token of `REF` or `REF#TENURE`, and the tenure if it is given."""
        reference, has_tenure, tenure = text.strip().partition("#")
        ref = Ref.parse(reference, self._ctx.config)
        if (ref.chain_id, ref.contract) != (self.chain_id, AGENT_NFT.address):
            raise ConfigError(
                f"{ref} is not a Promus agent on {self._chain.network.name}. Name one that is."
            )
        if ref.token > _LARGEST_ID:
            raise ConfigError(f"There is no agent {ref}. Check the reference.")
        if has_tenure and not (tenure.isdecimal() and len(tenure) < 12 and int(tenure)):
            raise ConfigError(f"What follows # in a reference is a tenure, as in {ref}#2.")
        return ref.token, int(tenure) if has_tenure else None

    async def resolve(self, text: str) -> str:
        """The same `REF` or `REF#TENURE`, in the form that `parse` takes."""
        reference, *tenure = text.strip().partition("#")
        return "".join([str(await resolve_ref(reference, self._ctx.config, self._chain)), *tenure])

    def ref(self, token: int) -> str:
        return str(Ref(self.chain_id, AGENT_NFT.address, token))

    def name(self, party: Party) -> str:
        return f"{self.ref(party.token)}#{party.tenure}"

    def peer(self, party: Party) -> Peer:
        return Peer(self.ref(party.token), party.tenure)

    async def me(self) -> Party:
        """After a sale, the tenure that this host's operator had."""
        self._me = self._me or Party(self.own_token, await self._own_tenure())
        return self._me

    async def record(self, token: int) -> dict[str, Any]:
        try:
            record: dict[str, Any] = await self._chain.read(AGENT_NFT.call("agentOf", token))
        except Reverted as error:
            raise ConfigError(f"There is no agent {self.ref(token)}. Check the number.") from error
        return record

    async def addressee(self, token: int, tenure: int | None = None) -> Addressee:
        """Where to seal to now. It fails if `tenure` is given and is not the present one."""
        record, ref = await self.record(token), self.ref(token)
        if record["writer"] == ZERO_ADDRESS:
            raise IdentityError(f"{ref} is changing hands and has no keys. Wait for its new owner.")
        if tenure not in (None, record["tenure"]):
            raise IdentityError(
                f"{ref} is in tenure {record['tenure']}, not {tenure}: it has another owner. "
                f"If you trust that one, name {ref}#{record['tenure']}."
            )
        try:
            crypto.check_public_key(record["inboxKey"])
        except ValueError:
            raise IdentityError(f"{ref} has a broken inbox key. Its owner must rekey.") from None
        return Addressee(Party(token, record["tenure"]), record["epoch"], record["inboxKey"])

    async def owner(self, party: Party) -> str:
        return str(await self._chain.read(AGENT_NFT.call("ownerOfTenure", *party)))

    async def has_ended(self, party: Party) -> bool:
        return bool(party.tenure != await self._chain.read(AGENT_NFT.call("tenureOf", party.token)))

    async def first_block(self, party: Party) -> int:
        """Where the tenure began, or as near to that as the node's logs reach."""
        first = None
        async for change in self._history(party.token):
            if change.tenure < party.tenure:
                break
            first = change.block
        return first or int((await self.record(party.token))["changedAtBlock"])

    async def last_inbox_key(self, party: Party) -> bytes | None:
        """The key with which a tenure ended, which its token no longer shows."""
        async for change in self._history(party.token):
            if change.tenure < party.tenure:
                break
            if change.tenure == party.tenure:
                for installed in await self._chain.events(
                    AGENT_NFT, "KeysInstalled", change.block, change.block, agentId=party.token
                ):
                    if installed.arguments["epoch"] == change.epoch:
                        return bytes(installed.arguments["inboxKey"])
        return None

    async def _own_tenure(self) -> int:
        record, ref = await self.record(self.own_token), self.ref(self.own_token)
        if record["writer"] == self._ctx.require(Wallet).address:
            return int(record["tenure"])
        if record["owner"] != self._operator or record["writer"] == ZERO_ADDRESS:
            for tenure in range(record["tenure"] - 1, 0, -1):
                if await self.owner(Party(self.own_token, tenure)) == self._operator:
                    return tenure
        raise IdentityError(f"{ref} has keys that this host lacks. Run `promus restore {ref}`.")

    async def _history(self, token: int) -> AsyncIterator[Anchor]:
        """Newest first, as far back as the node's logs reach."""
        found = await read_token(self._chain, Ref(self.chain_id, AGENT_NFT.address, token))
        with suppress(HistoryGone):
            async for anchor in walk_history(self._chain, found):
                yield anchor
