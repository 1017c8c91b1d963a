"""For commands that spend: the wallet's own question is their confirmation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click

from promus_cli.terminal import confirm, remark, show_notice
from promus_core import ApprovalRequest, Config, Runtime
from promus_core.chain import format_ether
from promus_core.unseen import spelled_out
from promus_core.wallet import Refused, Sent


@asynccontextmanager
async def spending_agent(*, yes: bool) -> AsyncIterator[Runtime]:
    """The agent, with `--yes` or the terminal answering for the operator."""
    refusals: list[Exception] = []

    async def approve(request: ApprovalRequest) -> bool:
        action, *details = spelled_out(request.summary).split("\n")
        if request.danger:
            details.append(f"Dangerous: {request.danger}")
        remark("\n".join([action, *(f"  {detail}" for detail in details)]))
        try:
            confirm("Send it?", yes=yes)
        except (click.Abort, click.UsageError) as refusal:
            refusals.append(refusal)
            return False
        return True

    try:
        async with Runtime(
            Config.load(), approve=approve, notify=show_notice, auto_sync=False
        ) as agent:
            yield agent
    except Refused:
        if refusals:
            raise refusals[0] from None
        raise


def as_facts(sent: Sent) -> dict[str, object]:
    action = sent.action
    return {
        "tx": sent.receipt.hash,
        "url": sent.url,
        "to": action.payee and (action.payee.address or action.payee.key),
        "asset": action.asset.key,
        "amount": str(action.amount),
        "fee_wei": sent.receipt.fee,
        "repeated": sent.repeated,
    }


def describe(sent: Sent) -> str:
    action, fee = sent.action, format_ether(sent.receipt.fee)
    who = "An earlier command had already sent" if sent.repeated else "Sent"
    what = f"{action.asset.format(action.amount)} to {action.payee}"
    return f"{who} {what}, for a fee of {fee}: {sent.url or sent.receipt.hash}"
