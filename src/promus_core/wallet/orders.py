"""Carries out an order at most once, however often it is asked for."""

import os

import attrs

from promus_core.chain import Chain, Receipt, Reverted
from promus_core.errors import WalletError
from promus_core.ledger import Kind, Ledger, Outcome, Record
from promus_core.locks import Locks
from promus_core.wallet.actions import Action
from promus_core.wallet.errors import Pending, Superseded
from promus_core.wallet.intents import Intents, twin_of
from promus_core.wallet.sender import Sender
from promus_core.wallet.teller import Order, Teller


@attrs.frozen
class Sent:
    action: Action
    receipt: Receipt
    url: str | None
    """Its page on the network's explorer."""
    repeated: bool
    """An earlier request had sent it, and this one sent nothing new."""


@attrs.frozen
class Orders:
    _chain: Chain
    _sender: Sender
    _teller: Teller
    _intents: Intents
    _ledger: Ledger
    _locks: Locks

    async def carry_out(self, order: Order, key: str | None) -> Sent:
        if order.despite_pause:
            # A drain takes only what is left, and must not wait on a try that the pause holds back.
            key = os.urandom(16).hex()
        if key is None:
            order.twin = twin_of(order.action.call, order.origin)
            claim = self._intents.unkeyed(order.twin, order.origin)
        else:
            claim = self._intents.keyed(key)
        async with claim as intent:
            earlier = self._ledger.transactions.find(intent)
            if earlier and _is_another(earlier, order.action):
                raise WalletError(
                    f"The intent {key or intent!r} already names another transaction, "
                    f"{earlier.tx}. Give each transaction an intent of its own."
                )
            receipt = await self.resume(intent) if earlier else None
            repeated = receipt is not None
            receipt = receipt or self._reported(intent, await self._send(order, intent))
        url = self._chain.network.transaction_url(receipt.hash)
        return Sent(order.action, receipt, url, repeated)

    async def resume(self, intent: str) -> Receipt | None:
        if receipt := await self._sender.resume(intent):
            return self._reported(intent, receipt)
        record = self._ledger.transactions.find(intent)
        return await self._from_another_host(record) if record and record.tx else None

    async def _send(self, order: Order, intent: str) -> Receipt:
        action = order.action
        if action.kind not in (Kind.ESCROW, Kind.SWAP) or action.asset.address is None:
            return await self._teller.send(order, intent)
        token, spender = action.asset.contract, action.call.to
        # A token keeps one approval for each spender, so two escrows must not interleave.
        async with self._locks.hold(f"approval-{token.address}"):
            standing = await self._chain.read(
                token.call("allowance", self._sender.address, spender)
            )
            if standing != action.amount:
                # Some tokens go from one approval to another only by way of zero.
                for amount in (0, action.amount) if standing else (action.amount,):
                    approval = token.call("approve", spender, amount)
                    await self._teller.prepare(order, approval, os.urandom(16).hex())
            return await self._teller.send(order, intent)

    def _reported(self, intent: str, receipt: Receipt) -> Receipt:
        self._ledger.transactions.mark_reported(intent)
        record = self._ledger.transactions.find(intent)
        if record and record.outcome is Outcome.UNACKNOWLEDGED:
            raise WalletError(
                f"{record.summary}: mined in {receipt.hash}, but the token logged nothing, so it "
                "may have refused. Check the balances before trying again."
            )
        return receipt

    async def _from_another_host(self, record: Record) -> Receipt:
        """The record was imported, or made with an earlier key, so the journal lacks it."""
        assert record.tx
        if record.outcome is Outcome.SUPERSEDED:
            raise Superseded(f"{record.summary}: it was never mined. Try again.")
        if (receipt := await self._chain.receipt(record.tx)) is None:
            raise Pending(
                f"{record.summary}: another host sent it as {record.tx}, of which this node has no "
                "receipt. Look it up before paying under a new intent.",
                intent=record.intent,
                transaction=record.tx,
            )
        if record.outcome is Outcome.PENDING:
            outcome = Outcome.CONFIRMED if receipt.succeeded else Outcome.REVERTED
            self._ledger.transactions.put(attrs.evolve(record, outcome=outcome, fee=receipt.fee))
        if not receipt.succeeded:
            raise Reverted(f"{record.summary}: it reverted in {record.tx}.", transaction=record.tx)
        return receipt


def _is_another(record: Record, action: Action) -> bool:
    """Not judged by its bytes: a repeat may carry a new ciphertext or a later deadline."""
    payee = action.payee and action.payee.key
    if (record.payee, record.asset, record.amount) != (payee, action.asset.key, action.amount):
        return True
    return action.kind is not Kind.PAYMENT and record.summary != action.summary
