"""The tools that exist, and those of them that each principal is offered."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, Unpack

from promus_core.approvals import Effect
from promus_core.config import Config
from promus_core.errors import PluginError
from promus_core.grants import grant_for
from promus_core.principals import Guest, Operator, Principal
from promus_core.tools.definition import Tool, ToolOptions

HOST = "app"
"""Stands for the host application where a plugin's name is expected."""

_OWN_MEMORY = ("memory.*", "sessions.search", "skills.read")


class ToolRegistry:
    """What `register_tools` receives."""

    def __init__(self, plugin: str) -> None:
        self._plugin = plugin
        self.tools: list[Tool] = []

    def add(self, function: Callable[..., Any], **options: Unpack[ToolOptions]) -> None:
        """Offer a typed function, sync or async. With no `effect`, it counts as `Effect.EXEC`."""
        added = Tool(function, self._plugin, **options)
        if self._plugin != HOST:
            added.effect = added.effect or Effect.EXEC
        self.tools.append(added)


class Toolset:
    """The tools that one principal is offered."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        ordered = sorted(tools, key=lambda tool: tool.name)  # a stable order keeps the cache warm
        self.by_api_name = {tool.api_name: tool for tool in ordered}
        self.names = [tool.name for tool in ordered]
        self.declarations = b"[%s]" % b",".join(tool.declaration for tool in ordered)

    def narrowed(self, patterns: Iterable[str]) -> "Toolset":
        """Those of the tools whose names match a pattern."""
        tools = self.by_api_name.values()
        return Toolset(tool for tool in tools if _matches(tool, patterns))


class Toolbox:
    """Every enabled tool of one agent."""

    def __init__(self, config: Config, tools: Iterable[Tool]) -> None:
        claimed: dict[str, Tool] = {}
        for tool in tools:
            if (rival := claimed.setdefault(tool.api_name, tool)) is not tool:
                raise PluginError(
                    f"Both {rival.plugin} and {tool.plugin} offer a tool named {tool.name}. "
                    "Rename it, or disable one of them."
                )
        self._config = config
        self._enabled = [tool for tool in claimed.values() if is_enabled(tool.name, config.tools)]
        self._toolsets: dict[tuple[type, tuple[str, ...] | None], Toolset] = {}

    def offered_to(self, principal: Principal) -> Toolset:
        patterns = grant_for(self._config, principal).tools
        key = (type(principal), patterns)
        if key not in self._toolsets:
            granted = (tool for tool in self._enabled if _is_granted(tool, principal, patterns))
            self._toolsets[key] = Toolset(granted)
        return self._toolsets[key]


def is_enabled(name: str, toggles: Mapping[str, bool]) -> bool:
    """The most specific matching pattern decides, and of equals the last."""
    matching = [pattern for pattern in reversed(list(toggles)) if fnmatchcase(name, pattern)]
    if not matching:
        return True
    return toggles[max(matching, key=lambda pattern: (pattern == name, _literal_length(pattern)))]


def _literal_length(pattern: str) -> int:
    return len(pattern) - pattern.count("*") - pattern.count("?")


def _is_granted(tool: Tool, principal: Principal, patterns: tuple[str, ...] | None) -> bool:
    if patterns is not None:
        return _matches(tool, patterns)
    if isinstance(principal, Operator):
        return True
    if tool.plugin == HOST:
        return isinstance(principal, Guest)
    return tool.plugin == "core" and _matches(tool, _OWN_MEMORY)


def _matches(tool: Tool, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(tool.name, pattern) for pattern in patterns)
