"""Quotes, asks the wallet, commits, waits, and swaps."""

import hashlib
import math
from contextlib import AbstractAsyncContextManager, suppress
from decimal import Decimal

import attrs

from promus_core import PluginContext, PromusError, Wallet, list_agents
from promus_core.chain import Asset, Receipt, Reverted
from promus_core.locks import Locks
from promus_core.origin import Origin, current_origin
from promus_core.wallet import Superseded
from promus_plugin_onchain.pulse.commitments import (
    Commitment,
    Commitments,
    Promise,
    State,
    check_reasoning,
)
from promus_plugin_onchain.pulse.errors import PulseError, SwapFailed
from promus_plugin_onchain.pulse.swaps.intent import SwapIntent
from promus_plugin_onchain.pulse.swaps.planning import Plan, Planner


@attrs.frozen(kw_only=True)
class Trade:
    """A swap that happened. Amounts are in base units."""

    commitment: Commitment
    sell: Asset
    buy: Asset
    amount_in: int
    amount_out: int
    tx: str
    repeated: bool
    """An earlier request had sent it, and this one sent nothing new."""

    def __str__(self) -> str:
        earlier = " This was the earlier request; nothing new was sent." if self.repeated else ""
        return (
            f"Swapped {self.sell.format(self.amount_in)} for {self.buy.format(self.amount_out)} "
            f"in {self.tx}, keeping commitment {self.commitment.id} "
            f"({self.commitment.attestation}).{earlier}"
        )


class Trading:
    def __init__(self, ctx: PluginContext, commitments: Commitments) -> None:
        self._ctx = ctx
        self._commitments = commitments
        self._records = commitments.records
        self._wallet = ctx.require(Wallet)
        self._planner = Planner(self._records, commitments.settings, self._wallet.address)
        self._locks = Locks(ctx.config.folder.locks)

    async def plan(
        self, sell: str, buy: str, amount: str | Decimal, *, min_price: str | Decimal | None = None
    ) -> Plan:
        """The swap that `trade` would commit to now. It signs nothing."""
        request = await self._planner.read_request(sell, buy, amount, min_price)
        return await self._planner.plan(request)

    async def trade(
        self,
        sell: str,
        buy: str,
        amount: str | Decimal,
        reasoning: str,
        *,
        min_price: str | Decimal | None = None,
    ) -> Trade:
        """Sell `amount` whole units. `min_price` can raise the operator's floor, never lower it.

        Repeating a request that failed or was cut short finishes it, and makes no second swap.
        Raises `SwapFailed` if the commitment was made and the swap was not.
        """
        check_reasoning(reasoning)
        request = await self._planner.read_request(sell, buy, amount, min_price)
        name = _name_of(request)
        async with self.turn(name):
            if earlier := await self._unfinished(name):
                await self._require_as_good(earlier, request)
                return self._reported(await self.swap(earlier))
            intent, made = (await self._planner.plan(request)).intent, None

            async def commit() -> tuple[int, bytes, str]:
                nonlocal made
                made = await self._commitments.commit(
                    intent.action, reasoning, venue=intent.hook, trade=name
                )
                return await self._ready(made)

            try:
                sent = await self._wallet.swap(intent.terms, commit)
            except PromusError as error:
                if made is None:
                    raise
                raise await self._failure(made, error) from error
            assert made
            return self._reported(await self._outcome(made, intent, sent.receipt, repeated=False))

    async def retry(self, id: int) -> Trade:
        """Send the swap of a commitment whose window is still open. It is safe to repeat."""
        commitment = await self._commitments.get(id)
        if not commitment.is_swap:
            raise PulseError(f"Commitment {id} is no swap. Run `promus pulse reveal {id}`.")
        promise = await self._commitments.promise_of(commitment)
        async with self.turn(promise.trade or promise.intent_hash.hex()):
            return self._reported(await self.swap(await self._commitments.get(id)))

    def turn(self, name: str) -> AbstractAsyncContextManager[None]:
        """Held by whoever is at work on a trade, so that the operator is asked once."""
        return self._locks.hold(f"pulse-trade-{name}")

    async def swap(self, commitment: Commitment) -> Trade:
        """Try a committed swap, in its `turn`."""
        promise = await self._commitments.promise_of(commitment)
        intent = SwapIntent.from_action(promise.action)
        try:
            if receipt := await self._earlier(promise):
                return await self._outcome(commitment, intent, receipt, repeated=True)
            if commitment.executed:
                raise PulseError(f"Another host has swapped commitment {commitment.id} already.")
            # Before the wallet is asked, so that the operator hears of no hopeless try.
            await self._ready(commitment)
            await self._planner.check_again(intent)
            sent = await self._wallet.swap(intent.terms, lambda: self._ready(commitment))
            return await self._outcome(commitment, intent, sent.receipt, repeated=sent.repeated)
        except PromusError as error:
            raise await self._failure(commitment, error) from error

    async def _ready(self, commitment: Commitment) -> tuple[int, bytes, str]:
        await self._commitments.wait_for_window(commitment, math.inf)
        promise = await self._commitments.promise_of(commitment)
        return commitment.id, promise.nonce, promise.intent("swap")

    async def _earlier(self, promise: Promise) -> Receipt | None:
        with suppress(Reverted, Superseded):  # which moved nothing
            return await self._wallet.resume(promise.intent("swap"))
        return None

    async def _unfinished(self, name: str) -> Commitment | None:
        for promise in self._commitments.promises.all():
            if promise.trade != name:
                continue
            with suppress(Reverted, Superseded):
                await self._wallet.resume(promise.intent("commit"))
            found = await self._records.find(self._commitments.ref.token, promise.intent_hash)
            if found and await self._is_live(found):
                return found
            self._commitments.give_up_trade(promise)
        return None

    async def _require_as_good(self, earlier: Commitment, request: SwapIntent) -> None:
        committed = SwapIntent.from_action((await self._commitments.promise_of(earlier)).action)
        if committed.min_out < request.min_out and not earlier.executed:
            raise PulseError(
                f"Commitment {earlier.id} is open for this trade, at a lower price. "
                f"Give it up first, with `promus pulse reveal {earlier.id}`."
            )

    async def _is_live(self, commitment: Commitment) -> bool:
        is_good = commitment.state in (State.PENDING, State.REVEALED)
        return is_good and await self._records.now() <= commitment.closes_at

    async def _outcome(
        self, commitment: Commitment, intent: SwapIntent, receipt: Receipt, *, repeated: bool
    ) -> Trade:
        swaps = self._records.chain.contracts.router.events("Swapped", receipt.logs)
        if not swaps:  # the router does not revert for a drift
            raise PulseError(f"{receipt.hash} swapped nothing, and counts as a violation.")
        sell, buy = await self._planner.assets(intent)
        return Trade(
            commitment=attrs.evolve(commitment, state=State.REVEALED, executed=True),
            sell=sell,
            buy=buy,
            amount_in=swaps[0].arguments["amountIn"],
            amount_out=swaps[0].arguments["amountOut"],
            tx=receipt.hash,
            repeated=repeated,
        )

    def _reported(self, trade: Trade) -> Trade:
        """From here on, the same request is a second trade."""
        if promise := self._commitments.promises.find(trade.commitment.intent_hash):
            self._commitments.promises.drop(promise)
        return trade

    async def _failure(self, commitment: Commitment, error: PromusError) -> PromusError:
        with suppress(PromusError):  # in an outage, advise as if nothing had changed
            commitment = await self._records.get(commitment.id)
            if commitment.executed or not await self._is_live(commitment):
                return PulseError(str(error))
        config, id = self._ctx.config, commitment.id
        chooser = f"PROMUS_AGENT={config.name} " if len(list_agents(config.home)) > 1 else ""
        command = f"{chooser}promus pulse"
        retry = f"{command} retry {id}"
        return SwapFailed(
            f"Commitment {id} stands, but its swap is not done. {error} Until "
            f"{commitment.closes}, run `{retry}`, or give it up with `{command} reveal {id}`.",
            id=id,
            retry=retry,
            closes_at=commitment.closes_at,
        )


def _name_of(request: SwapIntent) -> str:
    asker = (current_origin.get() or Origin()).principal.key
    likeness = ascii((asker, request.sell, request.buy, request.amount))
    return hashlib.sha256(likeness.encode()).hexdigest()[:32]
