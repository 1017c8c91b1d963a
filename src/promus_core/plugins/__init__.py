"""Finding and loading plugins."""

from promus_core.plugins.loader import LoadedPlugin, Plugins

__all__ = ["LoadedPlugin", "Plugins"]
