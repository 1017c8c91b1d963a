"""Fetches pages, and keeps the latest so that their later parts match their first."""

import asyncio
import io
import os
import sys
from pathlib import Path

from promus_core import Image, Operator, Principal, ToolContext, ToolError
from promus_core.safe_http import Response, SafeHttp, parse_url
from promus_plugin_system.files.disk import is_binary
from promus_plugin_system.sandbox import Launch, spawn
from promus_plugin_system.settings import Settings
from promus_plugin_system.toolkit import Toolkit

MAX_BYTES = 5_000_000
MAX_CONVERSION_SECONDS = 20.0

_CONVERTER = str(Path(__file__).with_name("markdown.py"))
_MAX_MARKDOWN_BYTES = 4 * MAX_BYTES  # relative links grow
_KEPT_PAGES = 8
_ERROR_CHARACTERS = 1000
_HEADERS = {"Accept": "text/markdown, text/html;q=0.9, application/json;q=0.9, */*;q=0.5"}


class Pages:
    def __init__(self, settings: Settings) -> None:
        allowed = settings.allow_addresses
        self._operators_http = SafeHttp(allow=allowed) if allowed else None
        self._kept: dict[tuple[Principal, str], str | Image] = {}

    @staticmethod
    def host_of(url: str) -> str | None:
        """By the client's own parser, so that the host approved is the host contacted."""
        return parse_url(url).raw_host

    async def get(self, ctx: ToolContext, url: str, *, fresh: bool) -> str | Image:
        page = self._kept.pop((ctx.principal, url), None)
        if fresh or page is None:
            page = await self._fetch(ctx, url)
        self._kept[ctx.principal, url] = page
        if len(self._kept) > _KEPT_PAGES:
            del self._kept[next(iter(self._kept))]
        return page

    def forget(self, principal: Principal) -> None:
        self._kept = {key: page for key, page in self._kept.items() if key[0] != principal}

    async def aclose(self) -> None:
        if self._operators_http:
            await self._operators_http.aclose()

    async def _fetch(self, ctx: ToolContext, url: str) -> str | Image:
        http = (isinstance(ctx.principal, Operator) and self._operators_http) or ctx.http
        response = await http.get(
            url,
            headers=_HEADERS,
            max_bytes=MAX_BYTES,
            # An approval covers one host.
            follow_redirects=ctx.config.approvals.mode == "off" or "same-host",
        )
        if response.location:
            return f"It redirects to another host. Fetch that to go on: {response.location}"
        if (
            response.is_success
            and response.media_type.startswith("image/")
            and is_binary(response.content)
        ):
            read_image = ctx.require(Toolkit).read_image
            return await asyncio.to_thread(read_image, io.BytesIO(response.content))
        text = await _as_text(response)
        if not response.is_success:
            status = f"{response.url} answered with HTTP {response.status_code}."
            raise ToolError(f"{status}\n{text[:_ERROR_CHARACTERS]}")
        return text


async def _as_text(response: Response) -> str:
    if response.media_type in ("text/html", "application/xhtml+xml"):
        return await _as_markdown(response)
    if "\0" in (text := response.text) or response.media_type == "application/pdf":
        raise ToolError(
            f"It is binary ({response.media_type}, {len(response.content):,} bytes). "
            "Download it with a command."
        )
    return text


async def _as_markdown(response: Response) -> str:
    markdown = bytearray()
    declared = "charset=" in response.headers["Content-Type"].lower()
    launch = Launch(
        argv=[sys.executable, "-P", _CONVERTER, response.url, *[response.encoding] * declared],
        folder=Path("/"),
        env={name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ},
        on_stdout=lambda data: markdown.extend(data[: _MAX_MARKDOWN_BYTES - len(markdown)]),
    )
    async with spawn(launch) as child:
        code = await child.finish(response.content, MAX_CONVERSION_SECONDS)
    if code != 0:
        raise ToolError(f"{response.url} is too tangled to turn into text. Try another source.")
    return markdown.decode(errors="replace")
