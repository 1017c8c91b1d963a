"""What the plugin registers. Every turn imports this, so the bridge itself loads on first use."""

import pkgutil
from collections.abc import AsyncIterator
from functools import cached_property
from typing import TYPE_CHECKING

from promus_core import (
    CheckRegistry,
    Event,
    Finding,
    Incoming,
    Listener,
    ListenerContext,
    Notice,
    PluginContext,
    Principal,
    Registry,
    ServiceRegistry,
    hookimpl,
)
from promus_core.desk import Outcome, PendingApproval
from promus_core.schedule import Channels
from promus_plugin_telegram.records import Records
from promus_plugin_telegram.settings import NAME, Settings

if TYPE_CHECKING:
    from promus_plugin_telegram.bridge import Bridge


@hookimpl
def register_listeners(listeners: Registry[Listener], settings: Settings) -> None:
    listeners.add(BotListener(settings))


@hookimpl
def register_services(services: ServiceRegistry) -> None:
    services.add(Records, Records)
    services.add(Link, Link)


@hookimpl
def register_checks(checks: CheckRegistry) -> None:
    checks.add("bot", _check)


class Link:
    """Owns the bridge, and is the channel for the results of schedules."""

    def __init__(self, ctx: PluginContext) -> None:
        self.ctx = ctx

    @cached_property
    def bridge(self) -> "Bridge":
        bridge: Bridge = pkgutil.resolve_name("promus_plugin_telegram.bridge:Bridge")(self.ctx)
        return bridge

    def reaches(self, principal: Principal) -> bool:
        return bool(self.ctx.require(Records).chats_of(principal))

    async def send(self, principal: Principal, text: str, *, key: str) -> None:
        await self.bridge.send(principal, text, key)

    async def aclose(self) -> None:
        if "bridge" in vars(self):
            await self.bridge.aclose()


class BotListener:
    name = "bot"

    def __init__(self, settings: Settings) -> None:
        self.quiet_seconds = settings.poll_seconds + 90

    async def listen(self, ctx: ListenerContext) -> None:
        ctx.require(Channels).add(NAME, ctx.require(Link))
        await _bridge(ctx).listen(ctx)

    async def watch(
        self, ctx: ListenerContext, event: Incoming, events: AsyncIterator[Event]
    ) -> None:
        await _bridge(ctx).watch(ctx, event, events)

    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        await _bridge(ctx).reply(event, text)

    async def alert(self, ctx: ListenerContext, notice: Notice) -> None:
        await _bridge(ctx).alert(notice)

    async def approval_asked(self, ctx: ListenerContext, pending: PendingApproval) -> None:
        await _bridge(ctx).buttons.offer(pending)

    async def approval_ended(self, ctx: ListenerContext, request_id: str, outcome: Outcome) -> None:
        await _bridge(ctx).buttons.close(request_id, outcome)


def _bridge(ctx: PluginContext) -> "Bridge":
    return ctx.require(Link).bridge


async def _check(ctx: PluginContext) -> Finding:
    finding: Finding = await pkgutil.resolve_name("promus_plugin_telegram.connection:check")(ctx)
    return finding
