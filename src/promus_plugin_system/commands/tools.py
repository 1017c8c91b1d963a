"""`shell.run` and `code.execute`."""

from collections.abc import Mapping
from typing import Any, Literal

from promus_core import Access, Operator, ToolContext, ToolError
from promus_plugin_system.commands.dangers import find_danger
from promus_plugin_system.toolkit import Toolkit

MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument


async def run(ctx: ToolContext, command: str, network: bool = False, timeout: float = 120) -> str:
    """Run a bash command in a sandbox, which can write only to the workspace and its own /tmp.
    cd persists; variables and background jobs don't. Set network to go online. timeout is seconds.
    """
    return await ctx.require(Toolkit).shell.run(ctx, command, network=network, seconds=timeout)


async def execute(
    ctx: ToolContext,
    code: str,
    language: Literal["python", "javascript"] = "python",
    network: bool = False,
    timeout: float = 120,
) -> str:
    """Run a script in a new process, in shell.run's sandbox and folder. Returns what it prints."""
    shell = ctx.require(Toolkit).shell
    return await shell.execute(ctx, code, language, network=network, seconds=timeout)


def assess_run(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    return _assess(ctx, arguments, "Run", arguments["command"])


def assess_code(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    return _assess(ctx, arguments, f"Run {arguments['language']}", arguments["code"])


def _assess(ctx: ToolContext, arguments: Mapping[str, Any], verb: str, text: str) -> Access:
    if "\0" in text or len(text.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"It holds a NUL or over {MAX_COMMAND_BYTES:,} bytes. Run it from a file.")
    if not 0 < arguments["timeout"] <= MAX_SECONDS:
        raise ToolError(f"`timeout` is in seconds, up to {MAX_SECONDS}. Give one in that range.")
    toolkit = ctx.require(Toolkit)
    ask = None
    if not toolkit.sandbox.confines(ctx) and ctx.config.sandbox != "none":
        ask = f"it would run with no sandbox, as {toolkit.sandbox.problem}"
    elif arguments["network"] and not (
        ctx.settings.allow_network and isinstance(ctx.principal, Operator)
    ):
        ask = "it can reach the network, and this machine's own ports"
    online = ", with the network" * arguments["network"]
    summary = f"{verb} in {toolkit.shell.folder(ctx)}{online}:\n{text}"
    return Access(ask=ask, danger=find_danger(text), summary=summary)
