"""The agent's list of MCP servers. Adding one is the operator's approval to start it."""

from promus_plugin_system.mcp_servers.claude_code import Found, find_claude_code_servers
from promus_plugin_system.mcp_servers.entries import (
    add_server,
    anchored,
    describe,
    list_servers,
    remove_server,
)

__all__ = [
    "Found",
    "add_server",
    "anchored",
    "describe",
    "find_claude_code_servers",
    "list_servers",
    "remove_server",
]
