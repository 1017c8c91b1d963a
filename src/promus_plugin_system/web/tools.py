"""`web.fetch`."""

from collections.abc import Mapping
from typing import Any

from promus_core import Access, Image, ToolContext, ToolError
from promus_plugin_system.toolkit import Toolkit

PAGE_CHARACTERS = 20_000


async def fetch(ctx: ToolContext, url: str, offset: int = 0) -> str | Image:
    """GET a public URL, as markdown, JSON or text. Long ones come in pages."""
    page = await ctx.require(Toolkit).pages.get(ctx, url, fresh=offset == 0)
    if isinstance(page, Image):
        return page
    if offset and not 0 < offset < len(page):
        raise ToolError(f"The page has {len(page):,} characters. Use an offset within it.")
    end = offset + PAGE_CHARACTERS
    more = f"\n[{len(page) - end:,} more characters: fetch again with offset={end}]"
    return page[offset:end] + (more if end < len(page) else "")


def assess(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    url = arguments["url"]
    return Access(host=ctx.require(Toolkit).pages.host_of(url), summary=f"Fetch {url}")
