"""The hooks that a plugin implements. They are synchronous, and only register.

An implementation takes the arguments that it needs. `config` is the agent's `Config`, and
`settings` is the plugin's own `Settings` class filled from `[plugin.NAME]`, or None.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import pluggy

from promus_core.brain import Brain
from promus_core.checks import CheckRegistry
from promus_core.config import Config
from promus_core.context import PluginContext
from promus_core.errors import PluginError
from promus_core.events import Listener
from promus_core.storage import BlockStore
from promus_core.tools import ToolRegistry

T = TypeVar("T")

PROJECT = "promus"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


class Registry(Generic[T]):
    """Things that are known by their own `name`: listeners and commands."""

    def __init__(self) -> None:
        self.entries: dict[str, T] = {}

    def add(self, item: T) -> None:
        _add_once(self.entries, item.name, item)  # type: ignore[attr-defined]


class FactoryRegistry(Generic[T]):
    """Things that the configuration picks by name, built only if it does."""

    def __init__(self) -> None:
        self.entries: dict[str, Callable[[Config], T]] = {}

    def add(self, name: str, factory: Callable[[Config], T]) -> None:
        _add_once(self.entries, name, factory)


class ServiceRegistry:
    def __init__(self) -> None:
        self.entries: dict[type, Callable[[PluginContext], object]] = {}

    def add(self, service: type[T], factory: Callable[[PluginContext], T]) -> None:
        """`ctx.require(service)` builds it on first use.

        Its `aclose` or `close` runs when the agent closes, and its `forget(principal)` when the
        agent forgets someone. Its `async before_status()` may raise or resolve notices.
        """
        _add_once(self.entries, service, factory)


class SkillRegistry:
    def __init__(self) -> None:
        self.folders: list[Path] = []

    def add(self, folder: str | os.PathLike[str]) -> None:
        """Offer the skills in a folder, each of which is a subfolder with a SKILL.md."""
        if not Path(folder).is_dir():
            raise PluginError(f"{folder} is not a folder of skills. Is it in the plugin's wheel?")
        self.folders.append(Path(folder))


def _add_once(entries: dict[Any, T], key: object, value: T) -> None:
    if key in entries:
        raise PluginError(f"{key!r} is registered twice.")
    entries[key] = value


@_hookspec
def register_tools(tools: ToolRegistry, config: Config, settings: Any) -> None:
    """Offer tools to the model: `tools.add(function, name=..., effect=...)`."""


@_hookspec
def register_listeners(listeners: Registry[Listener], config: Config, settings: Any) -> None:
    """Offer listeners, which `Runtime.serve` runs: `listeners.add(listener)`."""


@_hookspec
def register_storage_backends(
    backends: FactoryRegistry[BlockStore], config: Config, settings: Any
) -> None:
    """Offer block stores for `storage.backend`: `backends.add(name, factory)`."""


@_hookspec
def register_brains(brains: FactoryRegistry[Brain], config: Config, settings: Any) -> None:
    """Offer model providers for `brain.provider`: `brains.add(name, factory)`."""


@_hookspec
def register_skills(skills: SkillRegistry, config: Config, settings: Any) -> None:
    """Offer skills: `skills.add(folder)`."""


@_hookspec
def register_services(services: ServiceRegistry, config: Config, settings: Any) -> None:
    """Offer services to tools, listeners and other plugins: `services.add(Type, factory)`."""


@_hookspec
def register_checks(checks: CheckRegistry, config: Config, settings: Any) -> None:
    """Add checks to `promus doctor`, and objections to a handover."""


@_hookspec
def register_commands(commands: Registry[Any], config: Config, settings: Any) -> None:
    """Add Click commands to `promus`: `commands.add(command)`. Only the CLI calls this hook."""
