"""The system plugin: files, commands, the web, the clipboard and MCP servers."""

from promus_plugin_system.doctor import register_checks
from promus_plugin_system.files import Checkpoint, Checkpoints, Rewound
from promus_plugin_system.plugin import register_services, register_tools
from promus_plugin_system.settings import McpServer, Settings

__all__ = [
    "Checkpoint",
    "Checkpoints",
    "McpServer",
    "Rewound",
    "Settings",
    "register_checks",
    "register_services",
    "register_tools",
]
