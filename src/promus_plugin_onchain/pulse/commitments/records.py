"""Reads anyone's commitments and scores. It needs no agent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from promus_core import Config
from promus_core.chain import (
    AGENT_NFT,
    ZERO_ADDRESS,
    Chain,
    Contract,
    MissingDependency,
    Ref,
    Reverted,
    parse_address,
)
from promus_core.clock import Clock
from promus_core.naming import chain_for, listing_of, resolve_ref
from promus_plugin_onchain.pulse.commitments.commitment import (
    SELF_ATTESTER,
    Commitment,
    Score,
    State,
    Tally,
)
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.hook import hook_of

_PAGE = 200


class Records:
    def __init__(self, chain: Chain, clock: Clock | None = None) -> None:
        self.chain = chain
        self._clock = clock or Clock()

    @property
    def contract(self) -> Contract:
        return self.chain.contracts.pulse

    async def read(self, function: str, *arguments: Any) -> Any:
        return await self.chain.read(self.contract.call(function, *arguments))

    async def now(self) -> float:
        return await self.chain.now(self._clock)

    async def hook(self) -> Contract:
        return await asyncio.to_thread(hook_of, self.chain.contracts.router.address)

    async def get(self, id: int) -> Commitment:
        unknown = PulseError(
            f"There is no commitment {id} on {self.chain.network.name}. "
            "`promus pulse introspect` lists the agent's."
        )
        if not 0 < id < 2**64:
            raise unknown
        try:
            return Commitment.from_chain(await self.read("commitmentOf", id))
        except Reverted as error:
            raise unknown from error

    async def find(self, token: int, intent_hash: bytes) -> Commitment | None:
        id = await self.read("idOf", token, intent_hash)
        return await self.get(id) if id else None

    async def history(self, token: int, limit: int | None = None) -> AsyncIterator[Commitment]:
        """An agent's commitments, newest first."""
        count = await self.read("countOf", token)
        first = 0 if limit is None else max(count - limit, 0)
        for end in range(count, first, -_PAGE):
            page = await self.read("commitmentsOf", token, max(end - _PAGE, first), end)
            for fields in reversed(page):
                yield Commitment.from_chain(fields)

    async def count_pending(self, token: int) -> int:
        return int((await self.read("tallyOf", token, ZERO_ADDRESS))["pending"])

    async def pending(self, token: int) -> list[Commitment]:
        found: list[Commitment] = []
        if count := await self.count_pending(token):
            async for commitment in self.history(token):
                found += [commitment] if commitment.state is State.PENDING else []
                if len(found) == count:
                    break
        return found

    async def score(self, ref: Ref, attester: str | None = None) -> Score:
        """Under one attester, or under all of them."""
        attester = parse_address(attester) if attester else None
        tally = await self._tally(ref.token, attester or ZERO_ADDRESS)
        if attester in (None, ZERO_ADDRESS, SELF_ATTESTER):
            own = await self._tally(ref.token, SELF_ATTESTER)
        else:
            own = Tally(score=0, kept=0, violated=0, expired=0, pending=0, executed=0)
        unpublished = await self.backlog(ref)
        return Score(
            ref=str(ref), attester=attester, tally=tally, self_attested=own, unpublished=unpublished
        )

    async def backlog(self, ref: Ref) -> int | None:
        """How many outcomes the agent's listing lacks. None if it has no listing."""
        listing = await listing_of(self.chain, ref)
        return int(await self.read("backlogOf", ref.token, listing[0])) if listing else None

    async def _tally(self, token: int, attester: str) -> Tally:
        counts = await self.read("tallyOf", token, attester)
        executed = 0
        if counts["kept"]:  # finding the hook takes a moment
            with suppress(MissingDependency):  # with no Uniswap there, nothing was swapped
                hook = await self.hook()
                executed = await self.read("executionsOf", token, attester, hook.address)
        return Tally(**counts, executed=executed, score=await self.read("scoreOf", token, attester))


@asynccontextmanager
async def open_records(
    config: Config, agent: str | None = None, at_hand: Chain | None = None
) -> AsyncIterator[tuple[Records, Ref]]:
    """The records on an agent's own chain, with its token. The default is the config's agent."""
    if not (agent := agent or (config.identity.ref if config.identity else None)):
        raise PulseError("There is no agent with a token here. Name one by its reference.")
    ref = await resolve_ref(agent, config, at_hand)
    if ref.contract != AGENT_NFT.address:
        raise PulseError(f"Pulse knows only tokens of {AGENT_NFT.address}. Check the reference.")
    async with chain_for(config, ref.chain_id, at_hand) as chain:
        try:
            await chain.read(ref.nft.call("ownerOf", ref.token))
        except Reverted as error:  # or a typo would read as a clean record
            raise PulseError(f"There is no agent {ref}. Check the reference.") from error
        yield Records(chain), ref
