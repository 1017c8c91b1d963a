"""The stdio transport over a sandboxed process.

The SDK's own cannot hand a sandbox its descriptors, and bounds neither messages nor errors.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from promus_plugin_system.sandbox import Child

MAX_MESSAGE_BYTES = 20_000_000

_EXIT_SECONDS = 2


class Stdio:
    """`start` is given what takes the server's standard output. `ended` is set at its end."""

    def __init__(
        self,
        start: Callable[[Callable[[bytes], None]], AbstractAsyncContextManager[Child]],
        ended: asyncio.Event,
    ) -> None:
        self._start = start
        self._line = bytearray()
        self._child: Child | None = None
        self._ended = ended
        self._answered = False

    @property
    def last_words(self) -> str:
        """The end of what it wrote to standard error."""
        if len(self._line) > MAX_MESSAGE_BYTES:
            return f"a message of over {MAX_MESSAGE_BYTES:,} bytes"
        return " ".join(self._child.output.text[-500:].split()) if self._child else ""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        self._heard, incoming = anyio.create_memory_object_stream[SessionMessage](math.inf)
        outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()
        with self._heard, incoming, outgoing, to_say:
            async with self._start(self._hear) as child:
                self._child = child
                saying = asyncio.create_task(_say(to_say, child))
                try:
                    yield incoming, outgoing
                finally:
                    saying.cancel()
                    # The end of its input is the protocol's request to exit.
                    await child.finish(b"", _EXIT_SECONDS if self._answered else 0)

    def _hear(self, data: bytes) -> None:
        if len(self._line) > MAX_MESSAGE_BYTES:
            return
        self._line += data
        if not data or len(self._line) > MAX_MESSAGE_BYTES:
            self._heard.close()
            self._ended.set()
        elif b"\n" in data:
            *lines, self._line = self._line.split(b"\n")
            for line in lines:
                # Servers print banners among their messages.
                with suppress(ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                    message = jsonrpc_message_adapter.validate_json(line, by_name=False)
                    self._heard.send_nowait(SessionMessage(message))
                    self._answered = True


async def _say(messages: MemoryObjectReceiveStream[SessionMessage], child: Child) -> None:
    async for item in messages:
        text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        child.stdin.write(f"{text}\n".encode())
