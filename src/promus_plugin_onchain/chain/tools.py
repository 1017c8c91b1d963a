"""The tools as the model sees them. Every word here is paid for in each request."""

from collections.abc import Sequence
from typing import Any

from promus_core import ToolContext
from promus_plugin_onchain.loading import load


async def read(
    ctx: ToolContext, of: str = "", token: str = "", function: str = "", args: Sequence[Any] = ()
) -> object:
    """Read `of`: an address, agent ref, tx hash, block number or latest; by default your wallet.

    Add a token's address for its balance, or a view function like balanceOf(address)(uint256).
    """
    return await (await load("chain.reading")).read(ctx, of, token, function, args)


async def send(ctx: ToolContext, to: str, amount: str, token: str | None = None) -> object:
    """Pay ETH, or the ERC-20 at `token`, to an address, agent ref or ENS name.

    `amount` is in whole units, like 0.5. Needs an allowance or the operator's approval.
    """
    return await (await load("chain.spending")).send(ctx, to, amount, token)


async def write(
    ctx: ToolContext, to: str, function: str, args: Sequence[Any] = (), value: str = "0"
) -> object:
    """Simulate a contract call, then send it if the operator approves.

    `function` is like deposit(uint256), or calldata. `args` are in base units, `value` in ETH.
    """
    return await (await load("chain.spending")).write(ctx, to, function, args, value)
