"""What one console keeps between requests."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from promus_cli.console.chatting import Turn
from promus_cli.console.door import Door
from promus_core import Config, ConfigError, Runtime
from promus_core.home import promus_home
from promus_core.owners import WalletRelay


class Site:
    """`plugins` are the installed ones that have pages."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None,
        plugins: Sequence[str],
        runtime: Mapping[str, Any],
    ) -> None:
        self.door = Door()
        self.home = promus_home(home)
        self.plugins = plugins
        self.relays: dict[str, WalletRelay] = {}
        self.turns: dict[tuple[str, str], Turn] = {}
        """The latest of each agent and session."""
        self._runtime = runtime
        self._agents: dict[str, Runtime] = {}
        self._opening = asyncio.Lock()
        self._exits = AsyncExitStack()

    async def agent(self, name: str) -> Runtime:
        """Opened anew when its settings change. It does not sync, so looking costs no gas."""
        config = Config.load(name, home=self.home)
        async with self._opening:
            if name not in self._agents or self._agents[name].config != config:
                opened = Runtime(config, **{**self._runtime, "auto_sync": False})
                self._agents[name] = await self._exits.enter_async_context(opened)
            return self._agents[name]

    def start_turn(self, config: Config, session: str, text: str) -> None:
        earlier = self.turns.get((config.name, session))
        if earlier and earlier.is_running:
            raise ConfigError("The agent is still answering. Wait for it, or stop it.")
        turn = Turn(Runtime(config, **self._runtime), session, text)
        self.turns[config.name, session] = turn
        self._exits.push_async_callback(turn.aclose)

    async def aclose(self) -> None:
        await self._exits.aclose()
