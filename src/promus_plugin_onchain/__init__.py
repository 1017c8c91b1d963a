"""The onchain plugin: chain tools and public identity. Importing this loads no chain library."""

from promus_plugin_onchain.plugin import (
    register_checks,
    register_listeners,
    register_services,
    register_tools,
)
from promus_plugin_onchain.pulse import Pulse
from promus_plugin_onchain.settings import Profile, Settings

__all__ = [
    "Profile",
    "Pulse",
    "Settings",
    "register_checks",
    "register_listeners",
    "register_services",
    "register_tools",
]
