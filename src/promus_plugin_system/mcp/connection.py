"""One running server."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from promus_core import Operator, PromusError, ToolContext, ToolError
from promus_plugin_system.mcp.stdio import Stdio
from promus_plugin_system.mcp.tools import MAX_SECONDS
from promus_plugin_system.mcp.variables import expand
from promus_plugin_system.sandbox import Child, Launch, Sandbox
from promus_plugin_system.settings import McpServer


class Connection:
    """It lives in a task of its own, because the SDK must be entered and left in one task."""

    def __init__(self, name: str, entry: McpServer, sandbox: Sandbox, ctx: ToolContext) -> None:
        self._name = name
        self._entry = entry
        self._sandbox = sandbox
        self._stdio: Stdio | None = None
        self._client: Client | None = None
        self._problem = "It was stopped."
        self._settled = asyncio.Event()
        self._stopping = asyncio.Event()
        self.task = asyncio.create_task(self._serve(ctx))

    @property
    def is_over(self) -> bool:
        return self._stopping.is_set() or self.task.done()

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise ToolError(f"The MCP server {self._name} is unavailable. {self._problem}")
        return self._client

    def stop(self) -> None:
        if not self.is_over and not self._settled.is_set():
            self.task.cancel()
        self._stopping.set()

    def explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, PromusError):
            return str(error)
        late = isinstance(error, TimeoutError)
        cause = f"No answer in {self._entry.start_seconds:g} seconds" if late else str(error)
        said = self._stdio.last_words if self._stdio else ""
        return f"{cause.rstrip('.') or type(error).__name__}.{f' It wrote: {said}' * bool(said)}"

    async def _serve(self, ctx: ToolContext) -> None:
        try:
            async with (
                asyncio.timeout(self._entry.start_seconds) as deadline,
                Client(self._transport(ctx), cache=None) as client,
            ):
                deadline.reschedule(None)
                self._client = client
                self._settled.set()
                await self._stopping.wait()
        except Exception as error:
            entry = self._entry
            offline = self._stdio and not (entry.network or entry.trusted)
            hint = "; if it needs the network, set network = true" if offline else ""
            self._problem = f"{self.explain(error)} Ask the operator to check its entry{hint}."
        finally:
            self._client = None
            self._settled.set()

    def _transport(self, ctx: ToolContext) -> AbstractAsyncContextManager[Any]:
        entry = expand(self._entry)
        if entry.url:
            return _over_http(entry.url, entry.headers)
        if not (entry.trusted or self._sandbox.confines(ctx) or ctx.config.sandbox == "none"):
            raise ToolError(f"It is not marked trusted, and {self._sandbox.problem}.")

        sees_home = isinstance(ctx.principal, Operator) or entry.trusted

        def start(on_stdout: Callable[[bytes], None]) -> AbstractAsyncContextManager[Child]:
            launch = Launch(
                argv=[entry.command or "", *entry.args],
                folder=Path(entry.cwd or "~").expanduser() if sees_home else ctx.workspace,
                scratch=f"server {self._name}",  # or a command could poison its package cache
                env=entry.env,
                network=entry.network,
                on_stdout=on_stdout,
            )
            return self._sandbox.start(ctx, launch, trusted=entry.trusted)

        self._stdio = Stdio(start, self._stopping)
        return self._stdio.streams()


@asynccontextmanager
async def _over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    """The operator chose the URL, so it may be local. The SDK follows no redirect elsewhere."""
    async with (
        httpx2.AsyncClient(headers=headers, timeout=MAX_SECONDS) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams
