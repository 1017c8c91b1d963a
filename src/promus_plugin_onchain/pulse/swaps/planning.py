"""Turns a request into a swap that the operator's settings allow, before anything is committed."""

import math
from decimal import Decimal
from fractions import Fraction

import attrs

from promus_core.amounts import read_amount
from promus_core.chain import ZERO_ADDRESS, Asset, read_asset
from promus_plugin_onchain.pulse.commitments import Records
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.settings import Pair, PulseSettings
from promus_plugin_onchain.pulse.swaps.intent import SwapIntent
from promus_plugin_onchain.pulse.swaps.quotes import market_quote, pool_quote

_LARGEST_AMOUNT = 2**127 - 1  # Uniswap v4 counts in int128


@attrs.frozen(kw_only=True)
class Plan:
    intent: SwapIntent
    sell: Asset
    buy: Asset
    quoted: int
    source: str
    """Whose quote set the minimum: "pool" or "uniswap-api"."""


@attrs.frozen
class Planner:
    _records: Records
    _settings: PulseSettings
    _trader: str

    async def read_request(
        self, sell: str, buy: str, amount: str | Decimal, min_price: str | Decimal | None
    ) -> SwapIntent:
        """The swap, with the floor for its minimum."""
        chain = self._records.chain
        sold, bought = await read_asset(chain, sell), await read_asset(chain, buy)
        pair, units = self._pair(sold, bought), sold.parse(amount)
        if not 0 < units <= _LARGEST_AMOUNT:
            raise PulseError(f"No pool swaps {sold.format(units)}. Check the amount.")
        price = max(pair.min_price, read_amount("0" if min_price is None else min_price))
        return SwapIntent(
            sell=sold.address or ZERO_ADDRESS,
            buy=bought.address or ZERO_ADDRESS,
            amount=units,
            min_out=_least_out(units, price, sold, bought),
            trader=self._trader,
            fee=pair.fee,
            tick_spacing=pair.tick_spacing,
            hook=(await self._records.hook()).address,
        )

    async def plan(self, intent: SwapIntent) -> Plan:
        """Raises unless the gated pool meets the minimum now, so that no commitment is doomed."""
        chain, (sell, buy) = self._records.chain, await self.assets(intent)
        floor = intent.min_out
        if (held := await sell.balance(chain, self._trader)) < intent.amount:
            raise PulseError(f"The agent has only {sell.format(held)}. Trade less.")
        in_pool = await pool_quote(chain, intent)
        offer = f"The pool gives {buy.format(in_pool)} for {sell.format(intent.amount)}"
        if in_pool < floor:
            raise PulseError(
                f"{offer}, and the price floor asks for {buy.format(floor)}. "
                "Nothing was committed. Trade less, or wait for a better price."
            )
        in_market = await market_quote(chain, intent, self._settings.trading_api_url)
        quoted = max(in_pool, in_market or 0)
        kept_share = 1 - Fraction(self._settings.slippage_percent) / 100
        min_out = max(floor, math.floor(quoted * kept_share))
        if in_pool < min_out:
            raise PulseError(
                f"{offer}, but Uniswap's Trading API quotes {buy.format(quoted)}. "
                "Nothing was committed. Wait for the pool to catch up, or raise slippage_percent."
            )
        return Plan(
            intent=attrs.evolve(intent, min_out=min_out),
            sell=sell,
            buy=buy,
            quoted=quoted,
            source="uniswap-api" if quoted == in_market else "pool",
        )

    async def check_again(self, intent: SwapIntent) -> None:
        """Before each try, since the price moves, and the operator may have raised the floor."""
        sell, buy = await self.assets(intent)
        if intent.min_out < _least_out(intent.amount, self._pair(sell, buy).min_price, sell, buy):
            raise PulseError("Its minimum is below the price floor that config.toml now has.")
        if (in_pool := await pool_quote(self._records.chain, intent)) < intent.min_out:
            raise PulseError(
                f"The pool now gives {buy.format(in_pool)}, "
                f"below the committed {buy.format(intent.min_out)}."
            )

    async def assets(self, intent: SwapIntent) -> tuple[Asset, Asset]:
        chain = self._records.chain
        return await read_asset(chain, intent.sell), await read_asset(chain, intent.buy)

    def _pair(self, sell: Asset, buy: Asset) -> Pair:
        for pair in self._settings.pairs:
            if (pair.sell.lower(), pair.buy.lower()) == (sell.key.lower(), buy.key.lower()):
                return pair
        allowed = ", ".join(f"{pair.sell} for {pair.buy}" for pair in self._settings.pairs)
        raise PulseError(
            f"Selling {sell.key} for {buy.key} has no price floor. The operator can add one under "
            f"[[plugin.onchain.pulse.pairs]]. So far the agent may sell {allowed or 'nothing'}."
        )


def _least_out(amount: int, price: Decimal, sell: Asset, buy: Asset) -> int:
    return math.ceil(amount * Fraction(price) * Fraction(10) ** (buy.decimals - sell.decimals))
