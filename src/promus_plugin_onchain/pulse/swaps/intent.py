"""One swap of an exact input, which is the action of its commitment."""

from typing import Any, Self

import attrs
from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError

from promus_core.chain import parse_address
from promus_plugin_onchain.pulse.errors import PulseError

_TYPES = (
    "(address,address,uint24,int24,address)",
    "(bool,int256,uint160)",
    *("address", "address", "uint256", "uint256"),
)
# Uniswap's extremes, which stop nothing. It is the minimum output that guards the price.
_LOWEST_PRICE = 4295128739 + 1
_HIGHEST_PRICE = 1461446703485210103287273052203988822378723970342 - 1


@attrs.frozen(kw_only=True)
class SwapIntent:
    """Amounts are in base units, and ETH is the zero address. The trader pays and is paid."""

    sell: str
    buy: str
    amount: int
    min_out: int
    trader: str
    fee: int
    tick_spacing: int
    hook: str

    @property
    def pool(self) -> tuple[Any, ...]:
        return (
            *sorted((self.sell, self.buy), key=str.lower),
            self.fee,
            self.tick_spacing,
            self.hook,
        )

    @property
    def params(self) -> tuple[Any, ...]:
        zero_for_one = self.sell == self.pool[0]
        return zero_for_one, -self.amount, _LOWEST_PRICE if zero_for_one else _HIGHEST_PRICE

    @property
    def terms(self) -> tuple[Any, ...]:
        """The router's struct."""
        return self.pool, self.params, self.trader, self.trader, self.min_out, self.amount

    @property
    def action(self) -> bytes:
        return encode(_TYPES, self.terms)

    @classmethod
    def from_action(cls, action: bytes) -> Self:
        foreign = PulseError("That commitment is not to a swap of Promus's making. Reveal it.")
        try:
            pool, (zero_for_one, *_), trader, _, min_out, amount = decode(_TYPES, action)
        except DecodingError as error:
            raise foreign from error
        sell, buy = map(parse_address, pool[:2] if zero_for_one else pool[1::-1])
        intent = cls(
            sell=sell,
            buy=buy,
            amount=amount,
            min_out=min_out,
            trader=parse_address(trader),
            fee=pool[2],
            tick_spacing=pool[3],
            hook=parse_address(pool[4]),
        )
        if amount >= 2**255 or intent.action != action:
            raise foreign
        return intent
