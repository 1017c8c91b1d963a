"""Lists plugins, and switches them on and off in `config.toml`."""

import attrs

from promus_core.config import Config
from promus_core.config_file import edit_config
from promus_core.errors import PluginError
from promus_core.plugins.installed import installed_plugins
from promus_core.plugins.loader import Plugins
from promus_core.tools import Toolbox


@attrs.frozen
class PluginInfo:
    name: str
    enabled: bool
    distribution: str | None = None
    version: str | None = None
    summary: str = ""
    problem: str | None = None


def list_plugins(config: Config) -> list[PluginInfo]:
    """Every installed or enabled plugin. Only the enabled ones are imported."""
    problems = Plugins(config).problems
    listed = [
        PluginInfo(
            plugin.name,
            plugin.name in config.plugins,
            plugin.distribution,
            plugin.version,
            plugin.summary,
            problems.get(plugin.name) or plugin.incompatibility(),
        )
        for plugin in installed_plugins()
    ]
    missing = problems.keys() - {plugin.name for plugin in listed}
    return listed + [PluginInfo(name, True, problem=problems[name]) for name in sorted(missing)]


def enable_plugin(config: Config, name: str) -> Config:
    """Switch a plugin on, if it loads beside the others."""
    names = list(dict.fromkeys((*config.plugins, name)))
    trial = Plugins(config.replace(plugins=names))
    if name in trial.problems:
        raise PluginError(trial.problems[name])
    Toolbox(config, [tool for plugin in trial.loaded.values() for tool in plugin.tools.tools])
    return edit_config(config, lambda document: document.update(plugins=names))


def disable_plugin(config: Config, name: str) -> Config:
    """Switch a plugin off. Its settings and state are kept."""
    if name not in config.plugins:
        Plugins(config, ()).find(name)
    names = [enabled for enabled in config.plugins if enabled != name]
    return edit_config(config, lambda document: document.update(plugins=names))
