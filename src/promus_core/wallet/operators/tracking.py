"""Follows transactions that another program signed, and that it may speed up or cancel."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import attrs

from promus_core.chain import Call, Chain, Receipt, Reverted, from_hex
from promus_core.clock import Clock
from promus_core.errors import ChainError, WalletError
from promus_core.state import Database
from promus_core.wallet.errors import Pending, Superseded
from promus_core.wallet.evidence import transaction_that_used

_FIRST_POLL, _LAST_POLL = 0.01, 2.0
_DROPPED_AFTER_SECONDS = 600

_SCHEMA = [
    [
        """CREATE TABLE tracked (
            account TEXT NOT NULL, intent TEXT NOT NULL, hash TEXT NOT NULL, nonce INTEGER,
            target TEXT NOT NULL, data BLOB NOT NULL, value TEXT NOT NULL, sent_at REAL NOT NULL,
            PRIMARY KEY (account, intent)
        )"""
    ]
]
_ONE = "WHERE account = ? AND intent = ?"


@attrs.define
class _Sent:
    """`nonce` is known once a node has shown the transaction, if the account itself signed it."""

    intent: str
    call: Call
    hash: str
    nonce: int | None = None


class Tracker:
    def __init__(
        self, address: str, chain: Chain, database: Database, timeout: float, clock: Clock
    ) -> None:
        database.migrate("tracked", _SCHEMA)
        self._address = address
        self._account = f"{chain.network.chain_id}:{address}"
        self._chain = chain
        self._database = database
        self._timeout = timeout
        self._clock = clock

    async def follow(self, intent: str, call: Call, transaction: str) -> Receipt:
        row = (transaction, call.to, call.data, str(call.value), self._clock.now())
        with self._database.transaction(durable=True):
            self._database.execute(
                "REPLACE INTO tracked VALUES (?, ?, ?, NULL, ?, ?, ?, ?)",
                (self._account, intent, *row),
            )
        return await self._wait(_Sent(intent, call, transaction))

    async def resume(self, intent: str, call: Call | None = None) -> Receipt | None:
        """None if nothing was sent for it, or if the network has long had no trace of it."""
        rows = self._database.execute(
            f"SELECT hash, nonce, target, data, value, sent_at FROM tracked {_ONE}",
            (self._account, intent),
        )
        if not rows:
            return None
        [(transaction, nonce, target, data, value, sent_at)] = rows
        sent = _Sent(intent, Call(target, data, int(value)), transaction, nonce)
        if self._clock.now() - sent_at > _DROPPED_AFTER_SECONDS and not (
            await self._look_up(sent) or await self._fetch(sent.hash)
        ):
            return None
        if call not in (None, sent.call):
            raise WalletError(
                f"The intent {intent!r} already names another transaction, {sent.hash}. "
                "Give each transaction an intent of its own."
            )
        return await self._wait(sent)

    async def _wait(self, sent: _Sent) -> Receipt:
        deadline, pause = time.monotonic() + self._timeout, _FIRST_POLL
        while True:
            receipt = None
            with suppress(ChainError):
                receipt = await self._look_up(sent)
            if receipt and receipt.succeeded:
                return receipt
            if receipt:
                raise Reverted(f"{sent.call} reverted in {receipt.hash}.", transaction=receipt.hash)
            if time.monotonic() >= deadline:
                shown = self._chain.network.transaction_url(sent.hash) or sent.hash
                raise Pending(
                    f"{sent.call} is still pending as {shown}. "
                    "Look in the wallet, and repeat the command once it is mined.",
                    intent=sent.intent,
                    transaction=sent.hash,
                )
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LAST_POLL)

    async def _look_up(self, sent: _Sent) -> Receipt | None:
        if receipt := await self._chain.receipt(sent.hash):
            return receipt
        if sent.nonce is None:
            shown = await self._fetch(sent.hash)
            if shown and self._is_own(shown):
                sent.nonce = int(shown["nonce"], 16)
                self._save(sent)
        elif mined := await transaction_that_used(self._chain, self._address, sent.nonce):
            made = mined["to"] and Call(
                mined["to"], from_hex(mined["input"]), int(mined["value"], 16)
            )
            if made != sent.call:
                raise Superseded(
                    f"{sent.call} did not happen: the wallet cancelled or replaced it. Try again."
                )
            sent.hash = mined["hash"]
            self._save(sent)
            return await self._chain.receipt(sent.hash)
        return None

    async def _fetch(self, transaction: str) -> Any:
        return await self._chain.request("eth_getTransactionByHash", transaction)

    def _is_own(self, transaction: dict[str, Any]) -> bool:
        return str(transaction["from"]).lower() == self._address.lower()

    def _save(self, sent: _Sent) -> None:
        self._database.execute(
            f"UPDATE tracked SET hash = ?, nonce = ? {_ONE}",
            (sent.hash, sent.nonce, self._account, sent.intent),
        )
