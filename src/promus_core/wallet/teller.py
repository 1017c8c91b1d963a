"""Takes one action through the policy, the operator and the hooks, and into the journal."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs

from promus_core.chain import Call, Network, Receipt, format_ether, to_hex
from promus_core.clock import Clock
from promus_core.ledger import Kind, Ledger, Outcome, Record
from promus_core.origin import Origin, current_origin
from promus_core.wallet.actions import Action
from promus_core.wallet.errors import Refused
from promus_core.wallet.gas import ESSENTIAL
from promus_core.wallet.journal import Entry
from promus_core.wallet.oversight import Oversight, require_running
from promus_core.wallet.policy import Policy
from promus_core.wallet.sender import Sender
from promus_core.wallet.terms import Quote, Terms

_GAS_AFTER_PREPARING = 1_000_000  # a call that needs a token approval cannot be simulated before it


@attrs.define
class Order:
    """One action on its way. It keeps the operator's answer for all the transactions it takes."""

    action: Action
    must_ask: bool = False
    despite_pause: bool = False
    terms: Terms | None = None
    on_nonce: Callable[[int], None] | None = None
    twin: str | None = None
    origin: Origin = attrs.field(factory=lambda: current_origin.get() or Origin())
    approved_fee: int | None = None
    has_waited: bool = False


class _Interlude(Exception):
    """Something must be waited for, which must not happen under the nonce lock."""

    def __init__(self, quote: Quote, objection: str | None) -> None:
        self.quote = quote
        self.objection = objection


@attrs.frozen
class Teller:
    _sender: Sender
    _policy: Policy
    _ledger: Ledger
    _oversight: Oversight | None
    _network: Network
    _clock: Clock

    async def send(self, order: Order, intent: str) -> Receipt:
        return await self._send(order, order.action.call, intent, order.terms)

    async def prepare(self, order: Order, call: Call, intent: str) -> None:
        """Send a call that the order needs first, if the order itself is allowed."""
        receipt = await self._send(order, call, intent, None)
        if order.approved_fee is not None:
            order.approved_fee -= receipt.fee

    def enter_signature(self, summary: str, origin: Origin) -> None:
        record = self._record(
            origin,
            intent=os.urandom(16).hex(),
            kind=Kind.SIGNATURE,
            summary=summary,
            outcome=Outcome.CONFIRMED,
            approved_fee=0,
        )
        self._ledger.transactions.put(record)

    async def _send(self, order: Order, call: Call, intent: str, terms: Terms | None) -> Receipt:
        self._check_pause(order)
        while True:
            try:
                admit = partial(self._admit, order, call)
                return await self._sender.send(call, intent, admit=admit, terms=terms)
            except _Interlude as interlude:
                quote, objection = interlude.quote, interlude.objection
            if objection:
                await self._sender.require_funds(call.value + quote.most)  # a yes would not help
                await self._ask(order, call, quote, objection)
            elif self._oversight:
                for hook in self._oversight.hooks():
                    await hook.before_payment(order.action)
                order.has_waited = True

    async def _admit(
        self, order: Order, call: Call, nonce: int, quote: Quote
    ) -> Callable[[Entry], None]:
        action, objection, allowance = order.action, None, None
        if order.approved_fee is not None:
            objection = "its fee has risen" if quote.most > order.approved_fee else None
        elif order.must_ask:
            objection = "it needs confirming"
        else:
            ruling = await self._policy.rule(action, order.origin, nonce, quote)
            objection, allowance = ruling.objection, ruling.allowance
        self._check_pause(order)
        must_wait = action.payee and not order.has_waited
        if objection or (must_wait and self._oversight and self._oversight.hooks()):
            raise _Interlude(quote, objection)
        if order.on_nonce:
            order.on_nonce(nonce)
        return partial(self._enter, order, call, allowance)

    def _enter(self, order: Order, call: Call, allowance: str | None, entry: Entry) -> None:
        action, origin, twin = order.action, order.origin, order.twin
        if call is not action.call:
            action = Action(Kind.HOUSEKEEPING, call, f"{call}, to prepare: {action.summary}")
            allowance = twin = None
        record = self._record(
            origin,
            intent=entry.intent,
            kind=action.kind,
            summary=action.summary,
            outcome=Outcome.PENDING,
            nonce=entry.nonce,
            tx=entry.hash,
            payee=action.payee.key if action.payee else None,
            asset=action.asset.key,
            decimals=action.asset.decimals,
            amount=action.amount,
            allowance=allowance,
            approved_fee=order.approved_fee,
            fee=entry.fee,
            fee_day=self._clock.today(),
        )
        self._ledger.transactions.put(record, twin=twin)

    def _record(self, origin: Origin, **facts: Any) -> Record:
        return Record(
            at=self._clock.now(),
            account=self._sender.address,
            principal=origin.principal.key,
            session=origin.session,
            plugin=origin.plugin,
            call=origin.call,
            **facts,
        )

    async def _ask(self, order: Order, call: Call, quote: Quote, reason: str) -> None:
        action, network = order.action, self._network
        if self._oversight is None or action.kind is Kind.SYNC:  # which runs in the background
            raise Refused(f"{action.summary}: not signed, as {reason}. Raise the cap, or wait.")
        further = 0 if call is action.call else _GAS_AFTER_PREPARING
        likely = quote.likely + further // 2 * quote.price
        # Prices move while the operator reads, and a small move should not ask again.
        most = quote.most if order.terms else (quote.most + further * quote.terms.max_fee) * 3 // 2
        lines = [
            action.summary,
            *action.details,
            f"Network: {network.label}",
            f"Fee: about {format_ether(likely)}, at most {format_ether(most)}",
        ]
        facts = {
            "kind": action.kind.value,
            "payee": action.payee and action.payee.key,
            "asset": action.asset.key,
            "amount": str(action.amount),
            "network": network.name,
            "max_fee_wei": str(most),
            "to": action.call.to,
            "data": to_hex(action.call.data),
        }
        await self._oversight.ask(order.origin, lines, facts, reason, action.danger)
        order.approved_fee = most

    def _check_pause(self, order: Order) -> None:
        if order.action.kind not in ESSENTIAL and not (order.despite_pause and self._oversight):
            require_running(self._oversight, order.action.summary)
