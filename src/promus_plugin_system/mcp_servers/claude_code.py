"""Reads the MCP servers that Claude Code is set up with. It saves and starts nothing."""

import os
import re
from pathlib import Path
from typing import Any

import attrs
import msgspec

from promus_core import ConfigError
from promus_plugin_system.mcp_servers.entries import anchored
from promus_plugin_system.settings import McpServer


@attrs.frozen
class Found:
    servers: dict[str, McpServer] = attrs.field(factory=dict)
    problems: list[str] = attrs.field(factory=list)
    """Each file or entry that cannot be used, and why."""


class _Entry(msgspec.Struct):
    type: str = "stdio"
    command: str | None = None
    args: tuple[str | int, ...] = ()
    env: dict[str, str | int] = {}
    url: str | None = None
    headers: dict[str, str] = {}


class _Scope(msgspec.Struct, rename="camel"):
    mcp_servers: dict[str, Any] = {}
    projects: dict[str, "_Scope"] = {}


def find_claude_code_servers(project: Path) -> Found:
    """The user's servers and the project's. Of two with one name, Claude Code's choice wins."""
    found = Found()
    user_file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~", ".claude.json").expanduser()
    user = _read(user_file, found)
    local = user.projects.get(str(project), _Scope())
    entries = user.mcp_servers | _read(project / ".mcp.json", found).mcp_servers | local.mcp_servers
    for name, entry in entries.items():
        try:
            server = anchored(_convert(msgspec.convert(entry, _Entry)), project)
            found.servers[re.sub(r"[^\w.-]", "-", name, flags=re.ASCII)[:64] or "-"] = server
        except (msgspec.ValidationError, ConfigError) as error:
            found.problems.append(f"{name} was left out: {error}")
    return found


def _convert(entry: _Entry) -> McpServer:
    if entry.type not in ("stdio", "http", "streamable-http"):
        raise ConfigError(f"Promus speaks stdio and streamable HTTP, not {entry.type}.")
    return McpServer(
        command=entry.command,
        args=tuple(map(str, entry.args)),
        env={key: str(value) for key, value in entry.env.items()},
        url=entry.url,
        headers=entry.headers,
    )


def _read(file: Path, found: Found) -> _Scope:
    try:
        return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=_Scope)
    except FileNotFoundError:
        pass
    except (OSError, ValueError, RecursionError) as error:
        found.problems.append(f"{file} cannot be read: {error}")
    return _Scope()
