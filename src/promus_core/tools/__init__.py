"""Tools: their schemas, the registry, the gate, and the running of one call."""

from promus_core.tools.context import ToolContext
from promus_core.tools.definition import Access, Tool, api_name, dotted_name, tool
from promus_core.tools.gate import Gate, Mode
from promus_core.tools.paths import PathGuard
from promus_core.tools.registry import HOST, Toolbox, ToolRegistry, Toolset
from promus_core.tools.results import MAX_IMAGE_BYTES, MAX_RESULT_CHARACTERS, Image, ToolResult
from promus_core.tools.runner import Caller, ToolCall, ToolRunner

__all__ = [
    "HOST",
    "MAX_IMAGE_BYTES",
    "MAX_RESULT_CHARACTERS",
    "Access",
    "Caller",
    "Gate",
    "Image",
    "Mode",
    "PathGuard",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolRegistry",
    "ToolResult",
    "ToolRunner",
    "Toolbox",
    "Toolset",
    "api_name",
    "dotted_name",
    "tool",
]
