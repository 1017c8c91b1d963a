"""Listeners: long-running plugin code that brings messages to the agent."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from promus_core.activity import ActivityLog
from promus_core.desk import Outcome, PendingApproval
from promus_core.errors import PromusError
from promus_core.events.context import ListenerContext
from promus_core.events.health import Health
from promus_core.events.queue import Incoming
from promus_core.notices import Notice
from promus_core.origin import Origin, current_origin

if TYPE_CHECKING:
    from promus_core.turn import Event

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 300
_RECOVERED_AFTER_SECONDS = 60


class Listener(Protocol):
    """It may also have the methods of `Replying`, `Failing`, `Watching`, `Alerting`, `Approving`.

    One that has a `quiet_seconds` attribute is healthy only while it calls `ctx.report_success`
    at least that often. Any other is healthy unless it crashes or reports a failure.
    """

    @property
    def name(self) -> str: ...

    async def listen(self, ctx: ListenerContext) -> None:
        """Submit messages until cancelled. If this raises, it is started again after a pause."""
        ...


class Undeliverable(PromusError):
    """Raised by `reply` or `failed` when trying again cannot help."""


@runtime_checkable
class Replying(Protocol):
    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        """Deliver the agent's answer. After a crash it may be called again for the same event.

        If it raises anything but `Undeliverable`, it is tried again, for up to a day.
        """
        ...


@runtime_checkable
class Failing(Protocol):
    async def failed(self, ctx: ListenerContext, event: Incoming, error: Exception) -> None:
        """The turn gave no answer. Without this method, `reply` gets an apology.

        The error is for the operator's eyes only.
        """
        ...


@runtime_checkable
class Watching(Protocol):
    async def watch(
        self, ctx: ListenerContext, event: Incoming, events: "AsyncIterator[Event]"
    ) -> None:
        """Runs beside each attempt at a turn, and is over before the reply is delivered.

        `events` ends with the attempt, however that ends. The turn never waits for the reader.
        """
        ...


@runtime_checkable
class Alerting(Protocol):
    async def alert(self, ctx: ListenerContext, notice: Notice) -> None:
        """Carry a notice to the operator, and to nobody else. Raise if it did not arrive."""
        ...


@runtime_checkable
class Approving(Protocol):
    """Pass the operator's answer to `ApprovalDesk.settle`. A method that raises is called again."""

    async def approval_asked(self, ctx: ListenerContext, pending: PendingApproval) -> None:
        """Show a request to the operator, and to nobody else."""
        ...

    async def approval_ended(self, ctx: ListenerContext, request_id: str, outcome: Outcome) -> None:
        """A request that was shown has ended, perhaps before a restart."""
        ...


def next_pause(pause: float) -> float:
    return min(max(pause * 2, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)


def quiet_seconds(listener: Listener) -> float | None:
    return getattr(listener, "quiet_seconds", None)


async def supervise(listener: Listener, ctx: ListenerContext) -> None:
    """Run a listener until it returns, restarting it with backoff whenever it crashes."""
    current_origin.set(Origin(plugin=ctx.plugin))
    health, pause = ctx.require(Health), 0.0

    async def note_recovery() -> None:
        await ctx.sleep(_RECOVERED_AFTER_SECONDS)
        if quiet_seconds(listener) is None:
            health.outlived_crash(ctx.listener)

    while True:
        recovery = asyncio.create_task(note_recovery())
        try:
            await listener.listen(ctx)
        except (Exception, SystemExit) as error:
            pause = next_pause(0 if recovery.done() else pause)
            logger.exception("The listener %s crashed; it restarts in %g s", ctx.listener, pause)
            crash = type(error).__name__
            ctx.require(ActivityLog).record("listener", listener=ctx.listener, crashed=crash)
            health.failed(ctx.listener, f"{crash}: {error}", crashed=True)
        else:
            health.finished(ctx.listener)
            return
        finally:
            recovery.cancel()
        await ctx.sleep(pause)
