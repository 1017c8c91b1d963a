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
    """Read the chain: a balance, token, transaction, block or view function.

    Args:
        of: Address, agent ref, tx hash, block number or "latest". Default: your wallet.
        token: ERC-20 address, for its balance.
        function: Like balanceOf(address)(uint256).
    """
    return await (await _load("reading")).read(ctx, of, token, function, args)


async def send(ctx: ToolContext, to: str, amount: str, token: str | None = None) -> object:
    """Pay ETH or an ERC-20. Needs an allowance or the operator's approval.

    Args:
        to: Address or agent ref.
        amount: Whole units, like "0.5".
        token: ERC-20 address.
    """
    return await (await _load("spending")).send(ctx, to, amount, token)


async def write(
    ctx: ToolContext, to: str, function: str, args: Sequence[Any] = (), value: str = "0"
) -> object:
    """Simulate, then send a contract call, if the operator approves.

    Args:
        function: Like deposit(uint256), or 0x calldata.
        args: Numbers as strings, in base units.
        value: ETH, like "0.5".
    """
    return await (await _load("spending")).write(ctx, to, function, args, value)


async def _load(module: str) -> ModuleType:
    """The work imports web3, which takes long enough to stall other turns."""
    return await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
