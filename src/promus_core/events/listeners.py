"""Listeners: long-running plugin code that brings messages to the agent."""

import asyncio
import logging
from typing import Any, Protocol, runtime_checkable

import attrs

from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.context import PluginContext
from promus_core.events.queue import EventQueue, Incoming
from promus_core.notices import Notice
from promus_core.origin import Origin, current_origin
from promus_core.principals import Principal
from promus_core.state import State

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 300
_HEALTHY_AFTER_SECONDS = 60


@attrs.frozen
class ListenerContext(PluginContext):
    listener: str
    """The plugin's name and the listener's, joined by a dot."""

    @property
    def cursor(self) -> Any:
        """The JSON value last stored by `submit` or `move_cursor`, or None."""
        return self.require(State).store("cursors").get(self.listener)

    def move_cursor(self, cursor: object) -> None:
        self.require(State).store("cursors").set(self.listener, cursor)

    def submit(
        self,
        text: str,
        *,
        principal: Principal,
        key: str,
        session: str | None = None,
        reply_to: object = None,
        cursor: object = None,
    ) -> bool:
        """Queue a message and move the cursor, in one durable step.

        A `key` seen in the last 30 days is ignored, and gives False. `reply_to` is any JSON
        value; it comes back with the answer. `session` defaults to the listener's name.
        """
        queue, lane = self.require(EventQueue), (principal, session or self.listener)
        with self.require(State).transaction(durable=True):
            if cursor is not None:
                self.move_cursor(cursor)
            return queue.put(self.listener, key, lane, text, reply_to)

    async def sleep(self, seconds: float) -> None:
        """Wait by the agent's clock, which tests can move."""
        await self.require(Clock).sleep(seconds)


class Listener(Protocol):
    """It may also have the methods of `Replying` and `Alerting`."""

    @property
    def name(self) -> str: ...

    async def listen(self, ctx: ListenerContext) -> None:
        """Submit messages until cancelled. If this raises, it is started again after a pause."""
        ...


@runtime_checkable
class Replying(Protocol):
    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        """Deliver the agent's answer. After a crash it may be called again for the same event."""
        ...


@runtime_checkable
class Alerting(Protocol):
    async def alert(self, ctx: ListenerContext, notice: Notice) -> None:
        """Carry a notice to the operator, and to nobody else."""
        ...


def next_pause(pause: float) -> float:
    return min(max(pause * 2, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)


async def supervise(listener: Listener, ctx: ListenerContext) -> None:
    """Run a listener until it returns, restarting it with backoff whenever it crashes."""
    current_origin.set(Origin(plugin=ctx.plugin))
    condition, pause = f"listener {listener.name} down", 0.0

    async def note_recovery() -> None:
        await ctx.sleep(_HEALTHY_AFTER_SECONDS)
        ctx.resolve(condition)

    while True:
        recovery = asyncio.create_task(note_recovery())
        try:
            await listener.listen(ctx)
        except (Exception, SystemExit) as error:
            pause = next_pause(0 if recovery.done() else pause)
            logger.exception("The listener %s crashed; it restarts in %g s", ctx.listener, pause)
            crash = type(error).__name__
            ctx.require(ActivityLog).record("listener", listener=ctx.listener, crashed=crash)
            ctx.notify(
                f"The listener {ctx.listener} is down: {crash}: {error}", condition=condition
            )
        else:
            ctx.resolve(condition)
            return
        finally:
            recovery.cancel()
        await ctx.sleep(pause)
