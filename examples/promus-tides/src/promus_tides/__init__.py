"""The tutorial's plugin: a tool, a listener, a storage backend and a command."""

from typing import Any

from promus_core import (
    BlockStore,
    Effect,
    FactoryRegistry,
    Listener,
    Registry,
    ToolRegistry,
    hookimpl,
)
from promus_tides.command import tides_command
from promus_tides.listener import TideWatch
from promus_tides.logbook import Logbook
from promus_tides.tides import Settings, next_tide

__all__ = ["Settings"]


@hookimpl
def register_tools(tools: ToolRegistry) -> None:
    tools.add(next_tide, name="tides.next", effect=Effect.READ)


@hookimpl
def register_listeners(listeners: Registry[Listener]) -> None:
    listeners.add(TideWatch())


@hookimpl
def register_storage_backends(backends: FactoryRegistry[BlockStore]) -> None:
    backends.add("logbook", lambda config: Logbook(config.home / "logbook.db"))


@hookimpl
def register_commands(commands: Registry[Any], settings: Settings) -> None:
    commands.add(tides_command(settings))
