"""Hands the model's requests to the wallet, which decides."""

from collections.abc import Sequence
from typing import Any

from promus_core import ToolContext
from promus_core.chain import ETH, build_call, format_ether
from promus_core.wallet import Sent, Wallet


async def send(ctx: ToolContext, to: str, amount: str, token: str | None) -> str:
    return _report(await ctx.require(Wallet).pay(to, amount, token))


async def write(ctx: ToolContext, to: str, function: str, args: Sequence[Any], value: str) -> str:
    call = build_call(to, function, args, ETH.parse(value))
    return _report(await ctx.require(Wallet).send(call))


def _report(sent: Sent) -> str:
    where, fee = sent.url or sent.receipt.hash, format_ether(sent.receipt.fee)
    earlier = " This was the earlier request; nothing new was sent." if sent.repeated else ""
    return f"{sent.action.summary}: confirmed in {where}, for a fee of {fee}.{earlier}"
