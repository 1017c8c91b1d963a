"""Runs the listeners, and works through what they queue."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from promus_core.clock import DAY
from promus_core.desk import ApprovalDesk
from promus_core.errors import StorageError
from promus_core.events import (
    START_OVER,
    Alerting,
    Approving,
    Health,
    Lane,
    next_pause,
    quiet_seconds,
    supervise,
)
from promus_core.runtime.announcing import Announcer
from promus_core.runtime.answering import Answerer, RunTurn
from promus_core.runtime.relay import Channel
from promus_core.runtime.wiring import Parts
from promus_core.turn import BUDGET_SPENT

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1  # for what other processes queue
_REVIEW_SECONDS = 60


class Server:
    def __init__(self, parts: Parts, run_turn: RunTurn) -> None:
        self._parts = parts
        self._queue = parts.queue
        self._listeners = parts.listeners()
        self._answerer = Answerer(parts, run_turn)
        self._lanes: dict[Lane, asyncio.Task[None]] = {}
        self._answering: dict[Lane, int] = {}
        self.is_running = False

    def channels(self) -> list[Channel]:
        return [
            partial(listener.alert, ctx)
            for listener, ctx in self._listeners.values()
            if isinstance(listener, Alerting)
        ]

    async def run(self) -> None:
        parts, listeners = self._parts, self._listeners
        desk, health = parts.services.require(ApprovalDesk), parts.services.require(Health)
        health.begin({name: quiet_seconds(listener) for name, (listener, _) in listeners.items()})
        buttons = [(each, ctx) for each, ctx in listeners.values() if isinstance(each, Approving)]
        approver = parts.approvals.approver or (desk.wait if buttons else None)
        with parts.approvals.answered_by(approver):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_persist(Announcer(parts, desk, buttons).run))
                tasks.create_task(_persist(partial(self._every, DAY, self._queue.drop_old_keys)))
                tasks.create_task(_persist(partial(self._every, _REVIEW_SECONDS, self._review)))
                for listener, ctx in listeners.values():
                    tasks.create_task(_persist(partial(supervise, listener, ctx)))
                await self._dispatch(tasks)

    async def drain(self) -> None:
        await self._answerer.drain()

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        loop = asyncio.get_running_loop()
        woken: asyncio.Queue[Lane] = asyncio.Queue()

        def wake(lane: Lane) -> None:
            loop.call_soon_threadsafe(woken.put_nowait, lane)

        def ended(lane: Lane, task: "asyncio.Task[None]") -> None:
            del self._lanes[lane]
            if task.cancelled() or self._has_work(lane):
                wake(lane)

        self._queue.on_change = wake
        tasks.create_task(_persist(partial(self._look_for_lanes, wake)))
        self.is_running = True
        try:
            while True:
                if (lane := await woken.get()) not in self._lanes:
                    self._lanes[lane] = tasks.create_task(_persist(partial(self._work, lane)))
                    self._lanes[lane].add_done_callback(partial(ended, lane))
                elif lane in self._answering and not self._queue.holds(self._answering[lane]):
                    del self._answering[lane]
                    self._lanes[lane].cancel()
        finally:
            self.is_running = False
            self._queue.on_change = lambda _lane: None

    async def _look_for_lanes(self, wake: Callable[[Lane], None]) -> None:
        seen = None
        while True:
            if seen != (seen := self._parts.state.value("PRAGMA data_version")):
                for lane in dict.fromkeys([*self._queue.lanes(), *self._lanes]):
                    wake(lane)
            await asyncio.sleep(_POLL_SECONDS)

    def _has_work(self, lane: Lane) -> bool:
        """An event whose plugin is switched off waits for it."""
        return self._queue.first_listener(lane) in (START_OVER, *self._listeners)

    async def _work(self, lane: Lane) -> None:
        while self._has_work(lane) and (event := self._queue.first(lane)):
            if event.listener == START_OVER:
                await self._parts.sessions.start_over(event.session, event.principal)
                self._queue.finish(event)
                continue
            self._answering[lane] = event.id
            try:
                await self._answerer.answer(event, *self._listeners[event.listener])
            finally:
                self._answering.pop(lane, None)

    def _review(self) -> None:
        parts = self._parts
        parts.services.require(Health).review()
        for notice in parts.notices.open():
            if (
                notice.condition.startswith(BUDGET_SPENT)
                and notice.since < parts.clock.today() * DAY
            ):
                parts.notices.resolve(notice.condition)

    async def _every(self, seconds: float, chore: Callable[[], None]) -> None:
        while True:
            chore()
            await self._parts.clock.sleep(seconds)


async def _persist(work: Callable[[], Awaitable[None]]) -> None:
    """A full disk stops the work until there is room again, and does not end the service."""
    pause = 0.0
    while True:
        try:
            return await work()
        except (StorageError, OSError) as error:
            pause = next_pause(pause)
            logger.warning("Serving goes on in %g s. %s", pause, error)
            await asyncio.sleep(pause)
