"""A reply that grows as the model writes it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from promus_core import Event, PromusError, Retrying, TextDelta, ToolStarted, TurnFinished
from promus_plugin_telegram.markdown import render
from promus_plugin_telegram.outbox import Outbox
from promus_plugin_telegram.records import Records
from promus_plugin_telegram.styled import Styled

_TYPING_SECONDS = 4  # the status lasts for five
_UNFINISHED = Styled(" …")


class Draft:
    """What the model says before a tool call stays as it is. The final reply has the same `key`."""

    def __init__(self, outbox: Outbox, records: Records, chat: int, key: str) -> None:
        self._outbox = outbox
        self._records = records
        self._chat = chat
        self._key = key
        self._writing: list[str] = []
        self._said: list[str] = []
        self._has_spoken = False

    async def follow(self, events: AsyncIterator[Event], may_go_on: Callable[[], bool]) -> None:
        async with asyncio.TaskGroup() as tasks:
            reading, typing = tasks.create_task(self._read(events)), tasks.create_task(self._type())
            while not reading.done() and may_go_on():
                await asyncio.wait([reading], timeout=self._outbox.pace_seconds)
                with suppress(PromusError):  # the final reply has its own retries
                    if may_go_on():
                        await self._paint(is_over=reading.done())
            reading.cancel()
            typing.cancel()
        if self._said and may_go_on():
            with suppress(PromusError):
                await self._paint(is_over=True)

    async def _read(self, events: AsyncIterator[Event]) -> None:
        async for event in events:
            match event:
                case TextDelta(text=text):
                    self._writing.append(text)
                case ToolStarted() if (text := "".join(self._writing)).strip():
                    self._said.append(text)
                    self._writing, self._has_spoken = [], True
                case Retrying():
                    self._writing = []
                case TurnFinished(reply=reply) if not (reply.text.strip() or self._has_spoken):
                    self._said.append("Done.")  # no reply will follow

    async def _paint(self, *, is_over: bool) -> None:
        if count := len(self._said):
            await self._outbox.show(self._chat, self._key, render("\n\n".join(self._said)))
            self._records.release(self._key, self._chat)
            del self._said[:count]
        elif not is_over and (text := "".join(self._writing)).strip():
            await self._outbox.show(self._chat, self._key, render(text) + _UNFINISHED)

    async def _type(self) -> None:
        while True:
            await self._outbox.show_typing(self._chat)
            await asyncio.sleep(_TYPING_SECONDS)
