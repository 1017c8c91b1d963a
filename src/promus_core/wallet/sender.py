"""Sends each intent at most once, whatever is killed, lost or late.

Safety rests on one fact: an intent has one nonce, and a chain mines a nonce once. Only a
transaction that certainly went nowhere gives its nonce back.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TypeAlias

import attrs
from eth_account import Account
from eth_account.messages import SignableMessage

from promus_core.chain import (
    GWEI,
    Call,
    Chain,
    Receipt,
    Reverted,
    RpcError,
    format_ether,
    to_hex,
)
from promus_core.clock import Clock
from promus_core.config import WalletConfig
from promus_core.errors import ChainError, WalletError
from promus_core.locks import Locks
from promus_core.state import Database
from promus_core.wallet.errors import InsufficientFunds, Pending, Superseded
from promus_core.wallet.evidence import (
    NO_FUNDS,
    TOO_CHEAP,
    Answer,
    broadcast,
    transaction_that_used,
)
from promus_core.wallet.journal import Attempt, Bookkeeper, Entry, Journal, Status
from promus_core.wallet.terms import Quote, Terms, better_terms, first_quote

Admit: TypeAlias = Callable[[int, Quote], Awaitable[Callable[[Entry], None]]]
"""Sees a nonce and a price just before signing. It raises, or says what to commit alongside."""

_FIRST_POLL, _LAST_POLL = 0.002, 1.0
_NONCE_RACES = 10
_LAG_PAUSES = (0.1, 0.3, 0.6, 1.0)
_LONGEST_LAG_SECONDS = 600


class Sender:
    """It signs whatever it is given, so it stays inside this package."""

    def __init__(
        self,
        key: bytes,
        chain: Chain,
        database: Database,
        locks: Locks,
        settings: WalletConfig,
        clock: Clock,
        books: Bookkeeper | None = None,
    ) -> None:
        self._account = Account.from_key(key)
        self.address: str = self._account.address
        self.journal = Journal(database, chain.network.chain_id, self.address, clock, books)
        self._books = books
        self._chain = chain
        self._locks = locks
        self._clock = clock
        self._ceiling = int(settings.max_fee_gwei * GWEI)
        self._timeout = float(settings.receipt_timeout_seconds)
        self._patience = self._timeout / 4

    async def quote(self, call: Call) -> Quote:
        if not 0 <= call.value < 2**256:
            raise WalletError(f"Cannot send {format_ether(call.value)}. Check the amount.")
        try:
            estimate = await self._chain.estimate_gas(call, self.address)
        except RpcError as error:
            if error.says(*NO_FUNDS):
                raise await self._short_of(call.value, " plus gas") from error
            raise
        return first_quote(estimate, await self._chain.fees(), self._ceiling)

    async def require_funds(self, needed: int) -> None:
        if await self._chain.balance(self.address) < needed:
            raise await self._short_of(needed)

    def sign_message(self, message: SignableMessage) -> bytes:
        return bytes(self._account.sign_message(message).signature)

    async def send(
        self,
        call: Call,
        intent: str | None = None,
        *,
        admit: Admit | None = None,
        terms: Terms | None = None,
    ) -> Receipt:
        intent = intent or os.urandom(16).hex()
        async with self._lock():
            if entry := self.journal.find(intent):
                if entry.call != call:
                    raise WalletError(
                        f"The intent {intent!r} already names another transaction, {entry.hash}. "
                        "Give each transaction an intent of its own."
                    )
                held = False
            else:
                entry, held = await self._begin(intent, call, admit, terms)
        return await self._conclude(await self._wait(entry, held), call)

    async def resume(self, intent: str) -> Receipt | None:
        async with self._lock():
            entry = self.journal.find(intent)
        return await self._conclude(await self._wait(entry, False), entry.call) if entry else None

    async def reconcile(self) -> list[Entry]:
        """Look up or send again each unfinished entry, and return those that still are."""
        async with self._lock():
            for entry in self.journal.unfinished():
                if await self._drive(entry):
                    await self.look_up(self.journal.current(entry))
            return self.journal.unfinished()

    async def was_under_way(self, intent: str, since: float) -> bool:
        """Whether it is still pending, or was confirmed in a block made after `since`."""
        entry = self.journal.find(intent)
        if entry and entry.receipt and entry.status is Status.CONFIRMED:
            block = await self._chain.block(entry.receipt.block)
            return block is None or block.timestamp > since
        return entry is not None and entry.status is Status.PENDING

    def _lock(self) -> AbstractAsyncContextManager[None]:
        return self._locks.hold(f"nonce-{self._chain.network.chain_id}-{self.address}")

    async def _begin(
        self, intent: str, call: Call, admit: Admit | None, terms: Terms | None
    ) -> tuple[Entry, bool]:
        """Simulate, sign, journal and broadcast. Also says whether a node has it."""
        lowest, repriced = 0, False
        for _ in range(_NONCE_RACES):
            nonce = max(await self._next_nonce(), lowest)
            quote = await self.quote(call)
            quote = attrs.evolve(quote, terms=terms) if terms else quote
            also = await admit(nonce, quote) if admit else None
            entry = self.journal.add(
                intent, nonce, call, self._sign(call, nonce, quote.terms), also
            )
            answer, error = await broadcast(self._chain, entry.attempts[0].signed)
            if answer in (Answer.HELD, Answer.UNKNOWN):
                return entry, answer is Answer.HELD
            if answer is Answer.NONCE_USED and not await self._lost_race(entry):
                return entry, False
            self.journal.withdraw(entry)
            assert isinstance(error, RpcError)
            if error.says(*NO_FUNDS):
                raise await self._short_of(call.value + quote.most) from error
            if answer is not Answer.REFUSED:
                lowest = nonce + 1
            elif error.says(*TOO_CHEAP) and not repriced:
                repriced = True
                await self._chain.fees(fresh=True)
            else:
                raise error
        raise WalletError(
            f"Other transactions from {self.address} kept getting in first, so nothing was sent. "
            "Stop whatever else uses that key, and try again."
        )

    async def _lost_race(self, entry: Entry) -> bool:
        with suppress(ChainError):
            winner = await transaction_that_used(self._chain, self.address, entry.nonce)
            return winner is not None and winner["hash"].lower() != entry.hash
        return False

    async def _next_nonce(self) -> int:
        """The first nonce that no node holds a transaction for, so that no gap can last.

        An unfinished entry that nodes refuse shares its nonce with the new one. One of them wins.
        """
        nonce = await self._chain.nonce(self.address, "pending")
        newest = self.journal.newest()
        if newest and newest.receipt and self._age(newest) < _LONGEST_LAG_SECONDS:
            # A node that is behind our last receipt catches up. A chain that was reset never does.
            for pause in _LAG_PAUSES:
                if nonce <= newest.nonce:
                    await asyncio.sleep(pause)
                    nonce = await self._chain.nonce(self.address, "pending")
        for entry in self.journal.unfinished():
            if entry.nonce == nonce:
                nonce += await self._drive(entry)
            elif entry.nonce < nonce and self._age(entry) > self._patience:
                await self._drive(entry)
        return nonce

    async def _drive(self, entry: Entry) -> bool:
        """Move an entry on, under the lock. Says whether its nonce is now spoken for."""
        if (await self.look_up(entry)).receipt:
            return True
        if await self._chain.nonce(self.address) > entry.nonce:
            await self._judge(entry)
            return True
        if self._is_held_back(entry):
            return False
        for attempt in (await self._reprice(entry)).attempts:
            answer, _ = await broadcast(self._chain, attempt.signed)
            if answer not in (Answer.REFUSED, Answer.UNKNOWN):
                return True
        return False

    def _is_held_back(self, entry: Entry) -> bool:
        """During a pause a payment is not sent again, unless a sync is stuck behind it."""
        behind = [each for each in self.journal.unfinished() if each.nonce > entry.nonce]
        return self._books is not None and all(map(self._books.is_held_back, [entry, *behind]))

    async def look_up(self, entry: Entry) -> Entry:
        for attempt in entry.attempts:
            if receipt := await self._chain.receipt(attempt.hash):
                return self.journal.settle(entry, receipt)
        return entry

    async def _judge(self, entry: Entry) -> None:
        """The nonce is used, yet there is no receipt: another host's doing, or a node's lag."""
        if winner := await transaction_that_used(self._chain, self.address, entry.nonce):
            if winner["hash"].lower() not in (attempt.hash for attempt in entry.attempts):
                self.journal.supersede(entry)
        elif entry.nonce_taken_at is None:
            self.journal.note_nonce_taken(entry)
        elif self._clock.now() - entry.nonce_taken_at > _LONGEST_LAG_SECONDS:
            self.journal.supersede(entry)  # too old for the node's state, and for mere lag

    async def _reprice(self, entry: Entry) -> Entry:
        estimate = 0
        with suppress(Reverted, RpcError):  # it must be mined even so, or its nonce is a gap
            estimate = await self._chain.estimate_gas(entry.call, self.address)
        fees = await self._chain.fees(fresh=True)
        terms = better_terms(entry.attempts[0].terms, estimate, fees, self._ceiling)
        if terms and (self._books is None or self._books.may_reprice(entry, terms)):
            return self.journal.add_attempt(entry, self._sign(entry.call, entry.nonce, terms))
        return entry

    async def _wait(self, entry: Entry, held: bool) -> Entry:
        """Poll until the entry ends or the time is up, and now and then push it along."""
        if entry.status is Status.PENDING:
            await self._chain.request("eth_chainId")  # the wrong network is not worth waiting for
        started = time.monotonic()
        pause, next_push = _FIRST_POLL, self._patience if held else 0
        while entry.status is Status.PENDING:
            waited = time.monotonic() - started
            with suppress(ChainError):
                if waited < next_push:
                    await self.look_up(entry)
                else:
                    next_push = waited + min(self._patience, max(waited, 0.1))
                    await self.reconcile()
            entry = self.journal.current(entry)
            if entry.status is not Status.PENDING or waited >= self._timeout:
                break
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LAST_POLL, self._patience)
        return entry

    async def _conclude(self, entry: Entry, call: Call) -> Receipt:
        if entry.status is Status.SUPERSEDED:
            raise Superseded(
                f"{call} did not happen: another transaction from {self.address} took its place. "
                "Check what else uses that key, and try again."
            )
        if entry.receipt is None:
            shown = self._chain.network.transaction_url(entry.hash) or entry.hash
            raise Pending(
                f"{call} is still pending as {shown}. "
                "Check the network; repeating this will not send it twice.",
                intent=entry.intent,
                transaction=entry.hash,
            )
        if entry.receipt.succeeded:
            return entry.receipt
        reverted = Reverted(f"{call} reverted in {entry.hash}.")
        try:  # a receipt holds no reason, but the same call in the same block is likely to
            await self._chain.read(call, sender=self.address, block=entry.receipt.block)
        except ChainError as error:
            reverted = error if isinstance(error, Reverted) else reverted
        reverted.transaction = entry.hash
        raise reverted

    def _sign(self, call: Call, nonce: int, terms: Terms) -> Attempt:
        signed = self._account.sign_transaction(
            {
                "chainId": self._chain.network.chain_id,
                "nonce": nonce,
                "to": call.to,
                "data": call.data,
                "value": call.value,
                "gas": terms.gas,
                "maxFeePerGas": terms.max_fee,
                "maxPriorityFeePerGas": terms.tip,
            }
        )
        return Attempt(to_hex(bytes(signed.hash)), bytes(signed.raw_transaction), terms)

    def _age(self, entry: Entry) -> float:
        return self._clock.now() - entry.changed_at

    async def _short_of(self, needed: int, more: str = "") -> InsufficientFunds:
        balance = await self._chain.balance(self.address)
        return InsufficientFunds(
            f"{self.address} has {format_ether(balance)} on {self._chain.network.name}, but needs "
            f"{format_ether(needed)}{more}. Send ETH to that address."
        )
