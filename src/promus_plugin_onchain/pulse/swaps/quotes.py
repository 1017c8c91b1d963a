"""What a swap would give: in the gated pool, and by Uniswap's Trading API in the whole market."""

from typing import Annotated

import msgspec

from promus_core.chain import Chain, Reverted
from promus_plugin_onchain.pulse.errors import PulseError
from promus_plugin_onchain.pulse.servers import optional_secret, post
from promus_plugin_onchain.pulse.swaps.intent import SwapIntent

_API = "https://trade-api.gateway.uniswap.org/v1"
_KEY = "UNISWAP_API_KEY"


class _Output(msgspec.Struct):
    amount: Annotated[str, msgspec.Meta(pattern=r"\A[1-9][0-9]{0,76}\Z")]


class _Quote(msgspec.Struct):
    output: _Output


class _Answer(msgspec.Struct):
    quote: _Quote


async def pool_quote(chain: Chain, intent: SwapIntent) -> int:
    """The output for the whole input."""
    name, router = chain.network.name, chain.contracts.router
    if not await chain.code(chain.contracts.pool_manager):
        fix = "Run `promus pulse add-uniswap`." if chain.network.local else "Check pool_manager."
        raise PulseError(f"{name} has no Uniswap v4 PoolManager. {fix}")
    try:
        quote = await chain.read(router.call("quote", intent.pool, intent.params))
    except Reverted as error:
        if error.name != "PoolNotInitialized":
            raise
        raise PulseError(
            f"{name} has no pool of this pair with the Pulse hook, fee {intent.fee} and tick "
            f"spacing {intent.tick_spacing}. Check the pair's settings, or create that pool."
        ) from error
    if quote["amountIn"] < intent.amount:
        raise PulseError("The pool has too little liquidity for that amount. Trade less.")
    return int(quote["amountOut"])


async def market_quote(chain: Chain, intent: SwapIntent, url: str | None) -> int | None:
    """None without a key, and on a local chain, of which the public API knows nothing."""
    if not (key := optional_secret(_KEY)) or (chain.network.local and not url):
        return None
    request = {
        "type": "EXACT_INPUT",
        "amount": str(intent.amount),
        "tokenIn": intent.sell,
        "tokenOut": intent.buy,
        "tokenInChainId": str(chain.network.chain_id),
        "tokenOutChainId": str(chain.network.chain_id),
        "swapper": intent.trader,
        "protocols": ["V2", "V3", "V4"],  # pools only: an auction's order has no one output
    }
    response = await post(f"{(url or _API).rstrip('/')}/quote", request, {"x-api-key": key})
    instead = f"unset {_KEY} to quote on chain"
    if not response.is_success:
        fix = f"Check {_KEY}" if response.status_code in (401, 403) else "Try again later"
        raise PulseError(
            f"Uniswap's Trading API gave HTTP {response.status_code}. {fix}, or {instead}."
        )
    try:
        return int(msgspec.convert(response.json(), _Answer).quote.output.amount)
    except msgspec.ValidationError as error:
        raise PulseError(f"Uniswap's Trading API gave no quote. Wait, or {instead}.") from error
