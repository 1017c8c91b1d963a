"""The way in, for embedders, commands, tools and the keeper alike."""

import asyncio
import importlib
import pkgutil
from functools import cached_property
from typing import TYPE_CHECKING, Self

from promus_core import ListenerContext, PluginContext, ServiceRegistry
from promus_core.ledger import Kind
from promus_core.origin import current_origin
from promus_plugin_onchain.pulse.settings import PulseSettings

if TYPE_CHECKING:
    from promus_core.wallet import Action
    from promus_plugin_onchain.pulse.commitments import Commitments, Sweeper
    from promus_plugin_onchain.pulse.swaps import Trading
    from promus_plugin_onchain.pulse.wiring import Parts

_WIRING = "promus_plugin_onchain.pulse.wiring"


class Pulse:
    """`agent.require(Pulse)`. Its parts load on first use, since they import web3."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx

    @classmethod
    async def load(cls, ctx: PluginContext) -> Self:
        """The service, with its libraries imported while other turns go on."""
        await asyncio.to_thread(importlib.import_module, _WIRING)
        return ctx.require(cls)

    @property
    def commitments(self) -> "Commitments":
        return self.parts.commitments

    @property
    def trading(self) -> "Trading":
        return self.parts.trading

    @property
    def sweeper(self) -> "Sweeper":
        return self.parts.sweeper

    @cached_property
    def parts(self) -> "Parts":
        """For the plugin's own listener, tools and checks."""
        parts: Parts = pkgutil.resolve_name(f"{_WIRING}:Parts")(self._ctx)
        return parts


class CommittedPayments:
    """Holds each payment that a tool call starts until a commitment to it has been kept."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx

    async def before_payment(self, action: "Action") -> None:
        origin = current_origin.get()
        if origin and origin.tool and action.kind is not Kind.SWAP:  # which has its own
            await (await Pulse.load(self._ctx)).commitments.announce(action)


class KeeperListener:
    name = "pulse"

    async def listen(self, ctx: ListenerContext) -> None:
        await (await Pulse.load(ctx)).parts.keeper.run(ctx)


def add_services(services: ServiceRegistry, settings: PulseSettings) -> None:
    services.add(Pulse, Pulse)
    if settings.commit_payments:
        services.add(CommittedPayments, CommittedPayments)


async def open_commitments(ctx: PluginContext) -> str | None:
    """The objection to a handover, if there is one."""
    if count := await (await Pulse.load(ctx)).commitments.count_pending():
        return (
            f"Commitments are pending ({count}). The next owner could not reveal them, and would "
            "bear the penalty. End them first; `promus pulse introspect` shows them."
        )
    return None
