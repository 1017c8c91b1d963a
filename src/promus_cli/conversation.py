"""Shows a turn as it runs, for `ask` and `chat`."""

from collections.abc import Iterable
from typing import Any

import attrs
import click

from promus_cli.approver import terminal_approver
from promus_cli.terminal import dollars, remark, say, show_notice
from promus_core import (
    BlockingRuntime,
    Compacted,
    Config,
    Event,
    Reply,
    Retrying,
    TextDelta,
    ToolFinished,
    ToolStarted,
    TurnFinished,
)
from promus_core.config import ApprovalMode

approvals_option = click.option(
    "--approvals",
    type=click.Choice(["prompt", "strict", "off"]),
    help="The approval mode, in place of the config's.",
)
session_option = click.option("--session", "-s", help="Continue this session, or start it.")


def open_agent(approvals: ApprovalMode | None) -> BlockingRuntime:
    config = Config.load()
    if approvals:
        config = config.replace(approvals=attrs.evolve(config.approvals, mode=approvals))
    return BlockingRuntime(config, approve=terminal_approver(), notify=show_notice)


def show_turn(events: Iterable[Event]) -> Reply[Any]:
    """Stream the text to stdout and all else to stderr."""
    mid_line = False
    for event in events:
        if isinstance(event, TextDelta):
            say(event.text, end="")
            mid_line = not event.text.endswith("\n")
            continue
        if mid_line and isinstance(event, ToolStarted | Retrying | TurnFinished):
            say()
            mid_line = False
        match event:
            case ToolFinished(call=call, ok=ok, result=result):
                remark(f"[{call.name}{'' if ok else ': ' + ' '.join(result[:200].split())}]")
            case Retrying(reason=reason):
                remark(f"[retrying: {reason}]")
            case Compacted(messages=count):
                remark(f"[{count} older messages were folded into a summary]")
            case TurnFinished(reply=reply):
                warn_if_truncated(reply)
                cost = f"{reply.usage.total_tokens:,} tokens, {dollars(reply.usage.cost_usd)}"
                remark(f"[session {reply.session}, {cost}]")
                return reply
    raise AssertionError("a turn ends with TurnFinished or an error")


def warn_if_truncated(reply: Reply[Any]) -> None:
    if reply.truncated:
        remark("[the answer was cut off: raise brain.max_output_tokens]")
