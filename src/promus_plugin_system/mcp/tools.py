"""`mcp.search` and `mcp.call`: two tools, however many the servers have."""

from collections.abc import Mapping
from typing import Any

import msgspec

from promus_core import Access, Image, ToolContext
from promus_plugin_system.toolkit import Toolkit

MAX_SECONDS = 300


async def search(ctx: ToolContext, query: str = "") -> str:
    """Find tools and resources of the connected MCP services by keywords. No query lists all."""
    return await ctx.require(Toolkit).mcp.search(ctx, query)


async def call(
    ctx: ToolContext, server: str, name: str, arguments: dict[str, Any] | None = None
) -> list[str | Image] | str:
    """Call a tool that mcp.search found, or read a resource by giving its URI as name."""
    return await ctx.require(Toolkit).mcp.call(ctx, server, name, arguments or {})


def assess_call(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    server, name = arguments["server"], arguments["name"]
    ctx.require(Toolkit).mcp.entry(ctx, server)
    sent = msgspec.json.encode(arguments["arguments"] or {}).decode()
    return Access(summary=f"Call {name} on {server} with {sent}", scope=f"{name} on {server}")
