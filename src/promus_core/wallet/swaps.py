"""Swaps through Pulse's router, as payments to it of the most that they can take."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeAlias

import attrs

from promus_core.chain import ZERO_ADDRESS, Call, Chain, Ref
from promus_core.errors import WalletError
from promus_core.ledger import Kind
from promus_core.wallet.actions import Action, Payee, Reader
from promus_core.wallet.orders import Orders, Sent
from promus_core.wallet.teller import Order, Teller

Commit: TypeAlias = Callable[[], Awaitable[tuple[int, bytes, str]]]
"""Gives an open commitment's id and nonce, and the idempotency key of its swap."""

_INTENT_START = 4 + 32 + 32  # after the selector, the id and the nonce


class _Allowed(Exception):
    """Stops a trial at the moment when it would be signed."""


@attrs.frozen
class Swaps:
    _chain: Chain
    _ref: Ref | None
    _address: str
    _reader: Reader
    _teller: Teller
    _orders: Orders

    async def swap(self, terms: Any, commit: Commit) -> Sent:
        order = Order(await self._read(terms, 0, bytes(32)))
        await self._clear(order)
        id, nonce, intent = await commit()
        order.action = await self._read(terms, id, nonce)
        await self._refuse_drift(order.action.call, id, nonce)
        return await self._orders.carry_out(order, intent)

    async def _read(self, terms: Any, id: int, nonce: bytes) -> Action:
        router = self._chain.contracts.router
        call = router.call("swap", id, nonce, terms)
        swap = router.function("swap").inputs.decode(call.data[4:])["intent"]
        if {swap["executor"], swap["recipient"]} != {self._address}:
            raise WalletError(
                "The wallet swaps only for itself. Name it as executor and recipient."
            )
        sides = swap["key"]["currency0"], swap["key"]["currency1"]
        paid, received = sides if swap["params"]["zeroForOne"] else sides[::-1]
        sold, bought = await self._reader.asset(paid), await self._reader.asset(received)
        most = swap["maxAmountIn"]
        return Action(
            Kind.SWAP,
            attrs.evolve(call, value=most if paid == ZERO_ADDRESS else 0),
            f"Swap {sold.format(most)} for at least {bought.format(swap['minAmountOut'])}",
            Payee(router.address),
            sold,
            most,
            details=(f"Through Pulse's router, {router.address}",),
        )

    async def _clear(self, order: Order) -> None:
        """Get the policy's or the operator's yes first, so that a no leaves no commitment.

        The swap cannot be simulated yet, so a call that needs the same funds stands in for it.
        """

        def stop(_nonce: int) -> NoReturn:
            raise _Allowed

        order.on_nonce = stop
        with suppress(_Allowed):
            trial = Call(self._address, value=order.action.call.value)
            await self._teller.prepare(order, trial, os.urandom(16).hex())
        order.on_nonce = None

    async def _refuse_drift(self, call: Call, id: int, nonce: bytes) -> None:
        """The router would not revert: it would record a violation."""
        pulse, token = self._chain.contracts.pulse, self._ref.token if self._ref else 0
        action = call.data[_INTENT_START:]
        digest = await self._chain.read(pulse.call("intentHashOf", token, nonce, action))
        if await self._chain.read(pulse.call("idOf", token, digest)) != id:
            raise WalletError(
                f"That is not the swap of commitment {id}, so sending it would be a violation. "
                "Send the one that was committed."
            )
