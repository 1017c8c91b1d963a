"""Runs the listeners, and answers what they queue."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from promus_core.brain import BrainUnavailable
from promus_core.clock import DAY, Clock
from promus_core.errors import PromusError, StorageError
from promus_core.events import (
    Alerting,
    EventQueue,
    Incoming,
    Lane,
    Listener,
    ListenerContext,
    Replying,
    next_pause,
    supervise,
)
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.principals import Operator
from promus_core.runtime.relay import Channel
from promus_core.turn import DailyLimitError, PausedError, Reply, TurnRequest

logger = logging.getLogger(__name__)

CONCURRENT_TURNS = 32
_DELIVERY_ATTEMPTS = 12  # about a quarter of an hour
_PAUSE_POLL_SECONDS = 1
_HELD = "core:messages held"


class Server:
    """`listeners` is keyed by the name that their events carry."""

    def __init__(
        self,
        listeners: Mapping[str, tuple[Listener, ListenerContext]],
        queue: EventQueue,
        notices: Notices,
        pause: Pause,
        clock: Clock,
        run_turn: Callable[[TurnRequest], Awaitable[Reply[Any]]],
    ) -> None:
        self._listeners = listeners
        self._queue = queue
        self._notices = notices
        self._pause = pause
        self._clock = clock
        self._run_turn = run_turn
        self._busy: set[Lane] = set()
        self._slots = asyncio.Semaphore(CONCURRENT_TURNS)

    def channels(self) -> list[Channel]:
        return [
            partial(listener.alert, ctx)
            for listener, ctx in self._listeners.values()
            if isinstance(listener, Alerting)
        ]

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        woken: asyncio.Queue[Lane] = asyncio.Queue()
        self._queue.on_new = lambda lane: loop.call_soon_threadsafe(woken.put_nowait, lane)
        for lane in self._queue.lanes():
            woken.put_nowait(lane)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._tidy())
            for listener, ctx in self._listeners.values():
                tasks.create_task(supervise(listener, ctx))
            while True:
                if (lane := await woken.get()) not in self._busy:
                    self._busy.add(lane)
                    tasks.create_task(self._drain(lane))

    async def _tidy(self) -> None:
        while True:
            self._queue.drop_old_keys()
            await self._clock.sleep(DAY)

    async def _drain(self, lane: Lane) -> None:
        pause = 0.0
        try:
            # An event whose plugin is switched off waits for it.
            while (event := self._queue.first(lane)) and event.listener in self._listeners:
                try:
                    answer = await self._answer(event)
                except PausedError:
                    while self._pause.is_on:
                        await self._clock.sleep(_PAUSE_POLL_SECONDS)
                    continue
                except (BrainUnavailable, DailyLimitError, StorageError) as error:
                    self._notices.notify(_HELD, f"Incoming messages are waiting. {error}")
                    pause = next_pause(pause)
                    await self._clock.sleep(pause)
                    continue
                pause = 0
                await self._deliver(event, answer)
                self._queue.finish(event)
        finally:
            self._busy.discard(lane)

    async def _answer(self, event: Incoming) -> str:
        """Raises only what is worth waiting out. The turn then resumes where it stopped."""
        _listener, ctx = self._listeners[event.listener]
        try:
            request = TurnRequest(
                text=event.text,
                session=event.session,
                principal=event.principal,
                plugin=ctx.plugin,
                key=f"event {event.id}",
            )
            async with self._slots:
                reply = await self._run_turn(request)
        except (BrainUnavailable, PausedError, StorageError):
            raise
        except DailyLimitError as error:
            if error.whole_agent:
                raise
            return "You have reached today's limit. Please write again tomorrow."
        except Exception as error:
            if not isinstance(error, PromusError):
                logger.exception("A turn for %s failed", event.listener)
            elif isinstance(event.principal, Operator):
                return str(error)
            return "Sorry, I could not answer that."
        self._notices.resolve(_HELD)
        return reply.text

    async def _deliver(self, event: Incoming, answer: str) -> None:
        listener, ctx = self._listeners[event.listener]
        if not answer or not isinstance(listener, Replying):
            return
        condition, pause = f"{listener.name} cannot deliver", 0.0
        for _attempt in range(_DELIVERY_ATTEMPTS):
            await self._clock.sleep(pause)
            try:
                await listener.reply(ctx, event, answer)
            except Exception:
                logger.exception("%s could not deliver a reply", event.listener)
                pause = next_pause(pause)
            else:
                ctx.resolve(condition)
                return
        message = f"{event.listener} gave up on a reply. It is in the session {event.session!r}."
        ctx.notify(message, condition=condition)
