"""The comms plugin: agents message and hire each other. Importing this loads no chain library."""

from promus_plugin_comms.plugin import (
    register_checks,
    register_listeners,
    register_services,
    register_tools,
)
from promus_plugin_comms.service import Comms
from promus_plugin_comms.settings import Offering, Settings

__all__ = [
    "Comms",
    "Offering",
    "Settings",
    "register_checks",
    "register_listeners",
    "register_services",
    "register_tools",
]
