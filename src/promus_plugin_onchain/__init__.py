"""The onchain plugin: tools that read the agent's chain and spend from its wallet."""

from promus_plugin_onchain.plugin import register_tools
from promus_plugin_onchain.settings import Settings

__all__ = ["Settings", "register_tools"]
