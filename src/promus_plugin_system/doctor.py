"""The sandbox's check for `promus doctor`."""

import asyncio

from promus_core import OPERATOR, CheckRegistry, Finding, PluginContext, ToolContext, hookimpl
from promus_core.services import Services
from promus_core.tools import PathGuard
from promus_plugin_system.toolkit import Toolkit


@hookimpl
def register_checks(checks: CheckRegistry) -> None:
    checks.add("sandbox", _check_sandbox)


async def _check_sandbox(ctx: PluginContext) -> Finding:
    sandbox = ctx.require(Toolkit).sandbox
    guard, no_services = PathGuard(ctx.config, OPERATOR, None), Services(lambda _service: None)
    call = ToolContext(ctx.config, ctx.plugin, ctx.settings, no_services, OPERATOR, "", guard)
    if await asyncio.to_thread(sandbox.confines, call):
        return Finding("Commands run in a sandbox.")
    cause, _, advice = (sandbox.problem or "").rpartition(": ")
    if ctx.config.sandbox == "none":
        cause, advice = advice, "remove that line from config.toml"
    return Finding(
        f"Commands could read the agent's keys, as {cause}.", f"{advice[0].upper()}{advice[1:]}."
    )
