"""The way in, for embedders, commands, tools and listeners alike."""

import asyncio
import importlib
import pkgutil
from functools import cached_property
from typing import TYPE_CHECKING, Self

from promus_core import PluginContext, Principal
from promus_core.state import State
from promus_plugin_comms.tables import forget_texts

if TYPE_CHECKING:
    from promus_plugin_comms.contacts import Contacts
    from promus_plugin_comms.market import Market
    from promus_plugin_comms.messages import Messages
    from promus_plugin_comms.wiring import Parts

_WIRING = "promus_plugin_comms.wiring"


class Comms:
    """`agent.require(Comms)`. Its parts load on first use, since they import web3."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx

    @classmethod
    async def load(cls, ctx: PluginContext) -> Self:
        """The service, with its libraries imported while other turns go on."""
        await asyncio.to_thread(importlib.import_module, _WIRING)
        return ctx.require(cls)

    @property
    def contacts(self) -> "Contacts":
        return self.parts.contacts

    @property
    def messages(self) -> "Messages":
        return self.parts.messages

    @property
    def market(self) -> "Market":
        return self.parts.market

    @cached_property
    def parts(self) -> "Parts":
        """For the plugin's own listeners, tools and checks."""
        parts: Parts = pkgutil.resolve_name(f"{_WIRING}:Parts")(self._ctx)
        return parts

    def forget(self, principal: Principal) -> None:
        forget_texts(self._ctx.require(State), principal)

    async def aclose(self) -> None:
        if "parts" in vars(self):
            await self.parts.aclose()
