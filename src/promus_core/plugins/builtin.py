"""What the core itself offers, through the same hooks as any plugin."""

from promus_core.brain import Brain
from promus_core.config import Config
from promus_core.events import Listener
from promus_core.hookspecs import FactoryRegistry, Registry, ServiceRegistry, hookimpl
from promus_core.models import PROVIDERS, open_builtin_brain
from promus_core.schedule import (
    Channels,
    Scheduler,
    Schedules,
    register_schedule_tools,
    runs_schedules,
)
from promus_core.storage import BlockStore, open_ipfs, open_local
from promus_core.tools import ToolRegistry
from promus_core.turn import register_own_tools

name = "core"


@hookimpl
def register_tools(tools: ToolRegistry, config: Config) -> None:
    register_own_tools(tools)
    if runs_schedules(config):
        register_schedule_tools(tools)


@hookimpl
def register_listeners(listeners: Registry[Listener], config: Config) -> None:
    if runs_schedules(config):
        listeners.add(Scheduler())


@hookimpl
def register_services(services: ServiceRegistry) -> None:
    services.add(Schedules, Schedules)
    services.add(Channels, lambda _ctx: Channels())


@hookimpl
def register_storage_backends(backends: FactoryRegistry[BlockStore]) -> None:
    backends.add("local", open_local)
    backends.add("ipfs", open_ipfs)


@hookimpl
def register_brains(brains: FactoryRegistry[Brain]) -> None:
    for provider in PROVIDERS:
        brains.add(provider, open_builtin_brain)
