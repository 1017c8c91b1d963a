"""What the plugin registers."""

from promus_core import (
    CheckRegistry,
    Config,
    Finding,
    Incoming,
    Listener,
    ListenerContext,
    PluginContext,
    Registry,
    ServiceRegistry,
    ToolRegistry,
    hookimpl,
)
from promus_plugin_comms.service import Comms
from promus_plugin_comms.tools import add_tools


class InboxListener:
    name = "inbox"

    async def listen(self, ctx: ListenerContext) -> None:
        await (await Comms.load(ctx)).parts.waker.run(ctx)

    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        await (await Comms.load(ctx)).parts.waker.reply(event, text)

    async def failed(self, ctx: ListenerContext, event: Incoming, error: Exception) -> None:
        """No apology is sent: it would cost gas, and wake the other agent."""
        (await Comms.load(ctx)).parts.waker.failed(event, error)


class MarketListener:
    name = "market"

    async def listen(self, ctx: ListenerContext) -> None:
        await (await Comms.load(ctx)).parts.keeper.run(ctx)

    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        (await Comms.load(ctx)).parts.work.answered(event, text)

    async def failed(self, ctx: ListenerContext, event: Incoming, error: Exception) -> None:
        (await Comms.load(ctx)).parts.work.failed(event, error)


@hookimpl
def register_services(services: ServiceRegistry) -> None:
    services.add(Comms, Comms)


@hookimpl
def register_tools(tools: ToolRegistry, config: Config) -> None:
    if config.identity:
        add_tools(tools, config)


@hookimpl
def register_listeners(listeners: Registry[Listener], config: Config) -> None:
    if config.identity:
        listeners.add(InboxListener())
        listeners.add(MarketListener())


@hookimpl
def register_checks(checks: CheckRegistry, config: Config) -> None:
    if config.identity:
        checks.add("messages and jobs", _check_setup)
        checks.object_to_handover(_open_jobs)


async def _check_setup(ctx: PluginContext) -> Finding:
    return await (await Comms.load(ctx)).parts.check()


async def _open_jobs(ctx: PluginContext) -> str | None:
    if ids := await (await Comms.load(ctx)).market.commitments():
        return (
            f"These jobs are open: {', '.join(map(str, ids))}. They would stay with you, and no "
            "agent would watch their deadlines. End them first; `promus market list` shows them."
        )
    return None
