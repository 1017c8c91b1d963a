"""Loads one agent's plugins. Each registers into registries of its own, so it can be dropped."""

import inspect
import logging
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import attrs
import pluggy

from promus_core import hookspecs
from promus_core.brain import Brain, FallbackBrain
from promus_core.checks import CheckRegistry
from promus_core.config import Config, structure
from promus_core.errors import ConfigError, PluginError, PromusError
from promus_core.events import Listener
from promus_core.hookspecs import FactoryRegistry, Registry, ServiceRegistry, SkillRegistry
from promus_core.plugins import builtin
from promus_core.plugins.installed import InstalledPlugin, installed_plugins
from promus_core.redaction import redact
from promus_core.shapes import suggestion
from promus_core.storage import BlockStore, backend_name
from promus_core.tools import HOST, ToolRegistry

T = TypeVar("T")

logger = logging.getLogger(__name__)


@attrs.define
class LoadedPlugin:
    name: str
    source: object
    settings: Any
    tools: ToolRegistry
    listeners: Registry[Listener] = attrs.field(factory=Registry)
    backends: FactoryRegistry[BlockStore] = attrs.field(factory=FactoryRegistry)
    brains: FactoryRegistry[Brain] = attrs.field(factory=FactoryRegistry)
    skills: SkillRegistry = attrs.field(factory=SkillRegistry)
    services: ServiceRegistry = attrs.field(factory=ServiceRegistry)
    checks: CheckRegistry = attrs.field(factory=CheckRegistry)


class Plugins:
    """`wanted` holds names or plugin objects, and defaults to the config's names."""

    def __init__(self, config: Config, wanted: Iterable[object] | None = None) -> None:
        self._config = config
        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self.loaded: dict[str, LoadedPlugin] = {}
        self.problems: dict[str, str] = {}
        """Why each plugin that was left out failed to load."""
        if isinstance(wanted, str):
            raise ConfigError(f"Expected a list of plugins. Write [{wanted!r}].")
        self._register(builtin.name, builtin)
        for plugin in dict.fromkeys(config.plugins) if wanted is None else wanted:
            if isinstance(plugin, str) and wanted is not None:
                self.find(plugin)  # a typo in code should not pass for an outage
            self._load(plugin)

    def find(self, name: str) -> InstalledPlugin:
        matches = [plugin for plugin in self._installed if plugin.name == name]
        if not matches:
            hint = suggestion(name, [plugin.name for plugin in self._installed])
            raise PluginError(f"No plugin named {name!r} is installed. {hint}")
        if len(matches) > 1:
            rivals = " and ".join(plugin.distribution for plugin in matches)
            raise PluginError(f"{rivals} both name a plugin {name!r}. Uninstall one.")
        return matches[0]

    def open_brain(self, config: Config) -> Brain:
        factories = self._merged("brain provider", lambda plugin: plugin.brains.entries)
        open_first = self._pick("brain provider", config.brain.provider, factories)
        if (fallback := config.brain.fallback) is None:
            return open_first(config)
        open_fallback = self._pick("brain provider", fallback.provider, factories)
        in_its_place = attrs.evolve(config.brain, fallback=None, **attrs.asdict(fallback))
        return FallbackBrain(
            open_first(config), lambda: open_fallback(config.replace(brain=in_its_place))
        )

    def open_store(self, config: Config) -> BlockStore:
        factories = self._merged("storage backend", lambda plugin: plugin.backends.entries)
        return self._pick("storage backend", backend_name(config), factories)(config)

    def skill_folders(self) -> dict[str, list[Path]]:
        return {name: plugin.skills.folders for name, plugin in self.loaded.items()}

    def commands(self) -> dict[str, Any]:
        """The plugins' Click commands, by name."""

        def commands_of(plugin: LoadedPlugin) -> dict[str, Any]:
            commands: Registry[Any] = Registry()
            try:
                self._call("register_commands", plugin, commands=commands)
            except Exception as error:
                self._note_problem(plugin.name, error)
                return {}
            return commands.entries

        return self._merged("command", commands_of)

    @cached_property
    def _installed(self) -> list[InstalledPlugin]:
        return installed_plugins()

    def _load(self, plugin: object) -> None:
        name = plugin if isinstance(plugin, str) else _name_of(plugin)
        if name in self.loaded or name == HOST:
            raise PluginError(f"The plugin name {name!r} is taken. Give the plugin another `name`.")
        bundled = False
        try:
            if isinstance(plugin, str):
                installed = self.find(plugin)
                bundled, plugin = installed.bundled, installed.load()
            self._register(name, plugin)
        except (Exception, SystemExit) as error:
            if bundled:
                raise
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)
            self._note_problem(name, error)

    def _register(self, name: str, source: object) -> None:
        self._manager.register(source, name)
        self._manager.check_pending()
        plugin = LoadedPlugin(name, source, self._settings(name, source), ToolRegistry(name))
        self._call("register_tools", plugin, tools=plugin.tools)
        self._call("register_listeners", plugin, listeners=plugin.listeners)
        self._call("register_storage_backends", plugin, backends=plugin.backends)
        self._call("register_brains", plugin, brains=plugin.brains)
        self._call("register_skills", plugin, skills=plugin.skills)
        self._call("register_services", plugin, services=plugin.services)
        self._call("register_checks", plugin, checks=plugin.checks)
        self.loaded[name] = plugin

    def _call(self, hook: str, plugin: LoadedPlugin, **registry: object) -> None:
        others = self._manager.get_plugins() - {plugin.source}
        caller = self._manager.subset_hook_caller(hook, others)
        if any(inspect.iscoroutinefunction(impl.function) for impl in caller.get_hookimpls()):
            raise PluginError(f"{hook} is async, but hooks only register. Make it a plain def.")
        caller(config=self._config, settings=plugin.settings, **registry)

    def _settings(self, name: str, source: object) -> object:
        section, declared = self._config.plugin.get(name, {}), getattr(source, "Settings", None)
        where = "Config" if self._config.embedded else self._config.folder.config_file
        if declared is not None:
            return structure(section, declared, where, f"plugin.{name}.")
        if section:
            raise ConfigError(
                f"{where}: the plugin {name} has no settings. Remove [plugin.{name}]."
            )
        return None

    def _note_problem(self, name: str, error: BaseException) -> None:
        kind = "" if isinstance(error, PromusError) else f"{type(error).__name__}: "
        cause = " ".join(redact(f"{kind}{error}").split())
        self.problems[name] = f"The plugin {name} was left out: {cause}"
        logger.warning("%s", self.problems[name])

    def _merged(self, kind: str, entries: Callable[[LoadedPlugin], dict[str, T]]) -> dict[str, T]:
        merged: dict[str, T] = {}
        owners: dict[str, str] = {}
        for plugin in self.loaded.values():
            for name, value in entries(plugin).items():
                if owners.setdefault(name, plugin.name) != plugin.name:
                    raise PluginError(
                        f"Both {owners[name]} and {plugin.name} offer the {kind} {name!r}. "
                        "Disable one of them."
                    )
                merged[name] = value
        return merged

    def _pick(self, kind: str, name: str, factories: dict[str, T]) -> T:
        if name not in factories:
            raise ConfigError(
                f"There is no {kind} {name!r}. {suggestion(name, factories)} "
                "A plugin's needs that plugin enabled."
            )
        return factories[name]


def _name_of(plugin: object) -> str:
    for attribute in ("name", "__name__"):
        if isinstance(name := getattr(plugin, attribute, None), str):
            return name.removeprefix("promus_plugin_").removeprefix("promus_")
    return type(plugin).__name__.lower()
