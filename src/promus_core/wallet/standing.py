"""Whether this host is the active one, and what the wallet holds, mostly without asking the chain.

A takeover and every payment use a nonce. So what was true at one nonce stays true for as long as
each later nonce went to a transaction in this host's own journal.
"""

import asyncio
from contextlib import suppress

import attrs

from promus_core.chain import Chain, Ref, RpcError
from promus_core.clock import DAY, Clock
from promus_core.wallet.journal import Status
from promus_core.wallet.sender import Sender

_TRUSTED_SECONDS = 60  # the owner can change the token without using a nonce of this wallet
_CARRIED_SECONDS = DAY  # a balance drifts where a fee is charged apart from gas
_LAG_PAUSES = (0.2, 0.5, 1.0)


@attrs.frozen
class Standing:
    """Just before `nonce`. The wallet holds at least `balance`: others can only add to it."""

    nonce: int
    balance: int
    is_active: bool
    read_at: float


class Lookout:
    def __init__(
        self, chain: Chain, sender: Sender, ref: Ref | None, host_id: str, clock: Clock
    ) -> None:
        self.host_word = bytes.fromhex(host_id).ljust(32, b"\0")
        self._chain = chain
        self._sender = sender
        self._ref = ref
        self._clock = clock
        self._known: Standing | None = None
        self._token_read_at = 0.0

    async def before(self, nonce: int, wanted_balance: int) -> Standing:
        """Call it under the nonce lock. Bad news is always fresh from the chain."""
        known = self._known
        if known and known.is_active and 0 <= self._clock.now() - known.read_at < _CARRIED_SECONDS:
            self._known = known = await self._carried_forward(known, nonce)
            if known and known.balance >= wanted_balance and await self._is_still_active():
                return known
        self._known = mined = await self.read()
        self._token_read_at = mined.read_at
        entries = self._sender.journal.between(mined.nonce, nonce)
        waiting = [entry for entry in entries if entry.status is not Status.SUPERSEDED]
        # A transaction of another host's that is not yet mined may be its takeover.
        are_ours = len({entry.nonce for entry in waiting}) >= nonce - mined.nonce
        balance = mined.balance - sum(entry.call.value + entry.fee for entry in waiting)
        return Standing(nonce, balance, mined.is_active and are_ours, mined.read_at)

    async def read(self) -> Standing:
        """All from one block, which some of a provider's nodes may not have at first."""
        block = await self._chain.block_number()
        for pause in _LAG_PAUSES:
            with suppress(RpcError):
                return await self._read_at(block)
            await asyncio.sleep(pause)
        return await self._read_at(block)

    async def _carried_forward(self, known: Standing, nonce: int) -> Standing | None:
        mined = []
        for entry in self._sender.journal.between(known.nonce, nonce):
            if entry.status is Status.PENDING:
                entry = await self._sender.look_up(entry)
            if entry.status is Status.PENDING:
                return None  # a takeover may have its nonce
            mined += [entry] if entry.receipt else []
        if len({entry.nonce for entry in mined}) != nonce - known.nonce:
            return None
        spent = sum(entry.call.value + entry.fee for entry in mined)
        return Standing(nonce, known.balance - spent, True, known.read_at)

    async def _is_still_active(self) -> bool:
        if not 0 <= (now := self._clock.now()) - self._token_read_at < _TRUSTED_SECONDS:
            if not await self._is_active("latest"):
                return False
            self._token_read_at = now
        return True

    async def _is_active(self, block: int | str) -> bool:
        if (ref := self._ref) is None:
            return True  # with no token, there is no other host
        record = await self._chain.read(ref.nft.call("agentOf", ref.token), block=block)
        return (record["writer"], record["activeHost"]) == (self._sender.address, self.host_word)

    async def _read_at(self, block: int) -> Standing:
        address, is_active = self._sender.address, await self._is_active(block)
        nonce = await self._chain.nonce(address, block)
        balance = await self._chain.balance(address, block)
        return Standing(nonce, balance, is_active, self._clock.now())
