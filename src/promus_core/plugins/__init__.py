"""Finding and loading plugins."""

from promus_core.plugins.installed import installed_plugins
from promus_core.plugins.loader import LoadedPlugin, Plugins

__all__ = ["LoadedPlugin", "Plugins", "installed_plugins"]
