"""The tools as the model sees them. Every word here is paid for in each request."""

import asyncio
import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from promus_core import ToolContext


async def read(
    ctx: ToolContext, of: str = "", token: str = "", function: str = "", args: Sequence[Any] = ()
) -> object:
    """Read `of`: an address, agent ref, tx hash, block number or latest; by default your wallet.

    Add a token's address for its balance, or a view function like balanceOf(address)(uint256).
    """
    return await (await _load("reading")).read(ctx, of, token, function, args)


async def send(ctx: ToolContext, to: str, amount: str, token: str | None = None) -> object:
    """Pay ETH, or the ERC-20 at `token`, to an address or agent ref.

    `amount` is in whole units, like 0.5. Needs an allowance or the operator's approval.
    """
    return await (await _load("spending")).send(ctx, to, amount, token)


async def write(
    ctx: ToolContext, to: str, function: str, args: Sequence[Any] = (), value: str = "0"
) -> object:
    """Simulate a contract call, then send it if the operator approves.

    `function` is like deposit(uint256), or calldata. `args` are in base units, `value` in ETH.
    """
    return await (await _load("spending")).write(ctx, to, function, args, value)


async def _load(module: str) -> ModuleType:
    """The work imports web3, which takes long enough to stall other turns."""
    return await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
