"""The approved servers. Each starts when it is first needed, and again if it has died."""

import asyncio
import base64
import io
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from mcp import Client, types

from promus_core import Image, Operator, Principal, ToolContext, ToolError
from promus_core.config import suggestion
from promus_plugin_system.mcp.catalog import Offer, list_offers, present
from promus_plugin_system.mcp.connection import Connection
from promus_plugin_system.sandbox import Sandbox
from promus_plugin_system.settings import McpServer
from promus_plugin_system.toolkit import Toolkit

MAX_CONNECTIONS = 64

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")


class Hub:
    """Each principal has connections of their own, so no server's state passes between them."""

    def __init__(self, sandbox: Sandbox, entries: Mapping[str, McpServer]) -> None:
        self._sandbox = sandbox
        self._entries = entries
        self._connections: dict[tuple[Principal, Path, str], Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def entry(self, ctx: ToolContext, server: str) -> McpServer:
        if server not in (names := self._names(ctx)):
            raise ToolError(f"There is no MCP server {server!r:.80}. {suggestion(server, names)}")
        return self._entries[server]

    async def search(self, ctx: ToolContext, query: str) -> str:
        problems: list[str] = []

        async def offers_of(server: str) -> list[Offer]:
            try:
                async with self._using(ctx, server) as client:
                    async with asyncio.timeout(self._entries[server].start_seconds):
                        return await list_offers(server, client)
            except ToolError as error:
                problems.append(str(error))
                return []

        found = await asyncio.gather(*map(offers_of, self._names(ctx)))
        listing = present([offer for offers in found for offer in offers], query)
        return "\n".join([listing, *sorted(problems)]).strip() or "Nothing is on offer."

    async def call(
        self, ctx: ToolContext, server: str, name: str, arguments: dict[str, Any]
    ) -> list[str | Image] | str:
        async with self._using(ctx, server) as client:
            if await _is_resource(server, name, client):
                return await _content(ctx, (await client.read_resource(name)).contents)
            result = await client.call_tool(name, arguments)
        if not result.content and result.structured_content is not None:
            return msgspec.json.encode(result.structured_content).decode()
        content = await _content(ctx, result.content)
        if result.is_error:
            raise ToolError(content if isinstance(content, str) else f"{name} failed.")
        return content

    def forget(self, principal: Principal) -> None:
        for key in [key for key in self._connections if key[0] == principal]:
            self._connections.pop(key).stop()

    async def aclose(self) -> None:
        while self._connections:
            self._connections.popitem()[1].stop()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _names(self, ctx: ToolContext) -> list[str]:
        operator = isinstance(ctx.principal, Operator)
        return [name for name, entry in self._entries.items() if operator or entry.shared]

    @asynccontextmanager
    async def _using(self, ctx: ToolContext, server: str) -> AsyncIterator[Client]:
        key, entry = (ctx.principal, ctx.workspace, server), self.entry(ctx, server)
        connection = self._connections.pop(key, None)
        if connection is None or connection.is_over:
            connection = Connection(server, entry, self._sandbox, ctx)
            self._tasks.add(connection.task)
            connection.task.add_done_callback(self._tasks.discard)
        self._connections[key] = connection
        if len(self._connections) > MAX_CONNECTIONS:
            self._connections.pop(next(iter(self._connections))).stop()
        client = await connection.client()
        try:
            yield client
        except Exception as error:  # the SDK passes on whatever its transports raise
            raise ToolError(
                f"The MCP server {server} failed: {connection.explain(error)}"
            ) from error


async def _is_resource(server: str, name: str, client: Client) -> bool:
    """Some servers put a colon in their tools' names."""
    if not _URI.match(name):
        return False
    offers = await list_offers(server, client)
    return not any(offer.name == name and offer.arguments is not None for offer in offers)


async def _content(ctx: ToolContext, blocks: list[Any]) -> list[str | Image] | str:
    parts = [await _part(ctx, block) for block in blocks]
    texts = [part for part in parts if isinstance(part, str)]
    return "\n".join(texts) if len(texts) == len(parts) else parts


async def _part(ctx: ToolContext, block: Any) -> str | Image:
    match block:
        case types.TextContent(text=text) | types.TextResourceContents(text=text):
            return text
        case types.EmbeddedResource(resource=resource):
            return await _part(ctx, resource)
        case types.ResourceLink(uri=uri):
            return f"[Resource: {uri}]"
        case types.ImageContent(data=data) | types.BlobResourceContents(blob=data) if (
            block.mime_type or ""
        ).startswith("image/"):
            try:
                file = io.BytesIO(base64.b64decode(data))
                return await asyncio.to_thread(ctx.require(Toolkit).read_image, file)
            except (ToolError, ValueError):
                pass  # the call itself has succeeded, and must not be repeated
    return f"[Content of type {block.mime_type} cannot be shown]"
