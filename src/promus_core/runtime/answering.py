"""Takes one queued message through its turn to its delivered reply."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeAlias

from promus_core.brain import BrainUnavailable
from promus_core.clock import DAY
from promus_core.errors import PromusError, StorageError
from promus_core.events import (
    Failing,
    Incoming,
    Listener,
    ListenerContext,
    Replying,
    Undeliverable,
    Watching,
    next_pause,
)
from promus_core.origin import Origin, current_origin
from promus_core.principals import Operator
from promus_core.runtime.wiring import Parts
from promus_core.tools import Image
from promus_core.turn import (
    DailyLimitError,
    Event,
    PausedError,
    Reply,
    TurnFinished,
    TurnRequest,
    apology,
)

logger = logging.getLogger(__name__)

Emit: TypeAlias = Callable[[Event], None]
RunTurn: TypeAlias = Callable[[TurnRequest, Emit], Awaitable[Reply[Any]]]

CONCURRENT_TURNS = 32
"""For the operator, and as many again for everyone else."""

_PAUSE_POLL_SECONDS = 1
_WATCHER_SECONDS = 10
_HELD = "core:messages held"


class Answerer:
    def __init__(self, parts: Parts, run_turn: RunTurn) -> None:
        self._parts = parts
        self._run_turn = run_turn
        # Apart, so that strangers whose turns wait for approval cannot shut the operator out.
        self._own_slots = asyncio.Semaphore(CONCURRENT_TURNS)
        self._others_slots = asyncio.Semaphore(CONCURRENT_TURNS)
        self._draining = False
        self._at_work = 0
        self._idle = asyncio.Event()

    async def answer(self, event: Incoming, listener: Listener, ctx: ListenerContext) -> None:
        """Return once the event has left the queue. A turn that had to wait resumes."""
        current_origin.set(Origin(plugin=ctx.plugin))
        slots = self._own_slots if isinstance(event.principal, Operator) else self._others_slots
        pause = 0.0
        while True:
            try:
                async with slots, self._working():
                    outcome = await self._attempt(event, listener, ctx)
                    if await self._deliver(event, listener, ctx, outcome):
                        return None
                return await self._deliver_later(event, listener, ctx, outcome)
            except PausedError:
                while self._parts.pause.is_on:
                    await ctx.sleep(_PAUSE_POLL_SECONDS)
            except (BrainUnavailable, DailyLimitError) as error:
                if isinstance(error, BrainUnavailable):  # a spent budget has its own notice
                    self._parts.notices.notify(_HELD, f"Incoming messages are waiting. {error}")
                pause = next_pause(pause)
                await ctx.sleep(pause)

    async def drain(self) -> None:
        self._draining = True
        if self._at_work:
            self._idle.clear()
            await self._idle.wait()

    @asynccontextmanager
    async def _working(self) -> AsyncIterator[None]:
        if self._draining:
            await asyncio.Future()  # the message stays queued for the next start
        self._at_work += 1
        try:
            yield
        finally:
            self._at_work -= 1
            if not self._at_work:
                self._idle.set()

    async def _attempt(
        self, event: Incoming, listener: Listener, ctx: ListenerContext
    ) -> str | Exception:
        """Raises only what is worth waiting out."""
        try:
            request = _request(event, ctx.plugin)
            async with _watched(event, listener, ctx) as emit:
                reply = await self._run_turn(request, emit)
                emit(TurnFinished(reply))
        except Exception as error:
            if _is_worth_waiting(error, event):
                raise
            if not isinstance(error, PromusError):
                logger.exception("A turn for %s failed", event.listener)
            return error
        self._parts.notices.resolve(_HELD)
        return reply.text

    async def _deliver(
        self, event: Incoming, listener: Listener, ctx: ListenerContext, outcome: str | Exception
    ) -> bool:
        """Whether the event is done with."""
        try:
            if not self._parts.queue.holds(event.id):  # its sender was forgotten meanwhile
                return True
            if isinstance(outcome, Exception) and isinstance(listener, Failing):
                await listener.failed(ctx, event, outcome)
            elif outcome and isinstance(listener, Replying):
                text = outcome if isinstance(outcome, str) else apology(outcome, event.principal)
                await listener.reply(ctx, event, text)
        except Undeliverable as error:
            logger.warning("%s dropped a reply: %s", event.listener, error)
        except Exception:
            logger.exception("%s could not deliver a reply", event.listener)
            return False
        else:
            ctx.resolve(f"{listener.name} cannot deliver")
        self._parts.queue.finish(event)
        return True

    async def _deliver_later(
        self, event: Incoming, listener: Listener, ctx: ListenerContext, outcome: str | Exception
    ) -> None:
        # Pauses are added up, since a laptop that sleeps for a day has not tried for a day.
        pause = waited = 0.0
        while waited < DAY:
            pause = next_pause(pause)
            waited += pause
            await ctx.sleep(pause)
            async with self._working():
                if await self._deliver(event, listener, ctx, outcome):
                    return
        message = f"{event.listener} gave up on a reply. It is in the session {event.session!r}."
        ctx.notify(message, condition=f"{listener.name} cannot deliver")
        self._parts.queue.finish(event)


def _request(event: Incoming, plugin: str) -> TurnRequest:
    return TurnRequest(
        text=event.text,
        session=event.session,
        principal=event.principal,
        images=[Image(*picture) for picture in event.terms.images],
        max_usd=event.terms.max_usd,
        tools=event.terms.tools,
        plugin=plugin,
        patient=event.terms.patient,
        key=f"event {event.id}",
    )


def _is_worth_waiting(error: Exception, event: Incoming) -> bool:
    if isinstance(error, DailyLimitError):
        return error.whole_agent and event.terms.patient
    if isinstance(error, BrainUnavailable):
        return event.terms.patient
    return isinstance(error, PausedError | StorageError)


@asynccontextmanager
async def _watched(
    event: Incoming, listener: Listener, ctx: ListenerContext
) -> AsyncIterator[Emit]:
    if not isinstance(listener, Watching):
        yield lambda _event: None
        return
    unread: asyncio.Queue[Event | None] = asyncio.Queue()

    async def events() -> AsyncIterator[Event]:
        while (next_event := await unread.get()) is not None:
            yield next_event

    watcher = asyncio.create_task(listener.watch(ctx, event, events()))
    watcher.add_done_callback(partial(_log_failure, event.listener))
    try:
        yield unread.put_nowait
    finally:
        unread.put_nowait(None)
        try:
            await asyncio.wait([watcher], timeout=_WATCHER_SECONDS)
        finally:
            watcher.cancel()


def _log_failure(listener: str, watcher: "asyncio.Task[None]") -> None:
    if not watcher.cancelled() and (error := watcher.exception()):
        logger.error("%s failed to show a turn's progress", listener, exc_info=error)
