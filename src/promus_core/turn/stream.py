"""A running turn as a stream of events."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from promus_core.errors import ConfigError
from promus_core.turn.errors import StoppedError
from promus_core.turn.events import Event, Reply, TurnFinished


class TurnStream:
    """Use it with `async with`, then `async for`. Leaving early cancels the turn."""

    def __init__(
        self, start: Callable[[Callable[[Event], None]], "asyncio.Task[Reply[Any]]"]
    ) -> None:
        self._start = start
        self._task: asyncio.Task[Reply[Any]] | None = None
        self._events: deque[Event] = deque()
        self._arrived = asyncio.Event()
        self._exhausted = False

    async def __aenter__(self) -> Self:
        self._task = self._start(self._push)
        self._task.add_done_callback(lambda _task: self._arrived.set())
        return self

    async def __aexit__(self, *_exception: object) -> None:
        assert self._task is not None
        if self._task.cancel():
            await asyncio.wait([self._task])

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._task is None:
            raise ConfigError("Enter the stream first: `async with agent.stream(...) as events`.")
        while not self._events and not self._task.done():
            self._arrived.clear()
            await self._arrived.wait()
        if self._events:
            return self._events.popleft()
        if self._exhausted:
            raise StopAsyncIteration
        self._exhausted = True
        if self._task.cancelled():
            raise StoppedError
        return TurnFinished(self._task.result())

    def _push(self, event: Event) -> None:
        self._events.append(event)
        self._arrived.set()
