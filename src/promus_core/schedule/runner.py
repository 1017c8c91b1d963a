"""The listener that starts each run, and passes on its result."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from msgspec.structs import replace

from promus_core.brain import BrainUnavailable
from promus_core.clock import Clock
from promus_core.errors import ConfigError, PromusError
from promus_core.events import Incoming, ListenerContext, Undeliverable
from promus_core.ledger import Ledger
from promus_core.notices import MAX_MESSAGE_LENGTH, Notices
from promus_core.pairing import Pairing
from promus_core.principals import OPERATOR
from promus_core.schedule.book import KEY_REFUSED, Schedules, failing
from promus_core.schedule.channels import Channels
from promus_core.schedule.values import ANYWHERE, NOWHERE, Outcome, Progress, Run, Schedule
from promus_core.state import State
from promus_core.turn import DailyLimitError, Sessions

RETRY_MINUTES = (1, 1, 2, 5, 10, 15, 30, 60, 120, 240, 480, 480)
"""The pauses of a run that waits for the model or for tomorrow's budget: about a day in all."""

_LOOK_SECONDS = 5  # for other processes' changes, and since timers stop while a laptop sleeps
_LATE_SECONDS = 300
_REFUSALS = (400, 401, 402, 403, 404)  # of a key, a bill or a model's name
_MODEL_DOWN = "schedules waiting"
_GO_ON = "[That run was only held up. Take it up where it stopped, and repeat nothing.]"


class Scheduler:
    name = "cron"
    quiet_seconds = 600

    async def listen(self, ctx: ListenerContext) -> None:
        book, clock = ctx.require(Schedules), ctx.require(Clock)
        if damaged := ", ".join(book.damaged()):
            ctx.notify(
                f"These schedules are damaged or from a newer Promus, and do not run: {damaged}. "
                "Upgrade, or `promus cron remove` them.",
                condition="schedules damaged",
            )
        else:
            ctx.resolve("schedules damaged")
        await ctx.sleep(0)  # the other listeners add their channels
        while True:
            with ctx.require(State).transaction():
                coming = [_Runs(ctx, schedule).advance() for schedule in book.all()]
            ctx.report_success()
            pauses = (due - clock.now() for due in coming if due is not None)
            await ctx.sleep(min([_LOOK_SECONDS, *pauses]))

    async def reply(self, ctx: ListenerContext, event: Incoming, text: str) -> None:
        if runs := _runs_of(ctx, event):
            await runs.deliver(event, text)

    async def failed(self, ctx: ListenerContext, event: Incoming, error: Exception) -> None:
        if runs := _runs_of(ctx, event):
            with ctx.require(State).transaction(durable=True):
                runs.fail(error)


def _runs_of(ctx: ListenerContext, event: Incoming) -> "_Runs | None":
    found = (each for each in ctx.require(Schedules).all() if each.id == event.reply_to)
    return next((_Runs(ctx, schedule) for schedule in found), None)


class _Runs:
    """One schedule's runs, as of now."""

    def __init__(self, ctx: ListenerContext, schedule: Schedule) -> None:
        self._ctx = ctx
        self._schedule = schedule
        self._book = ctx.require(Schedules)
        self._now = ctx.require(Clock).now()

    def advance(self) -> int | None:
        """Do what is due, and say when more will be. The caller holds a transaction."""
        schedule, timing = self._schedule, self._schedule.timing
        last = self._progress.last
        if last and last.outcome == "running" and not self._is_queued(last):
            self._end("answered")  # with an empty reply, or one that could not be delivered
        if self._progress.by_hand:
            self._book.note(schedule, replace(self._progress, by_hand=False))
            self._start(self._now, os.urandom(4).hex())
        if schedule.stopped:
            return None
        if self._creator_has_left():
            self._book.pause(schedule.name, f"{schedule.to} no longer admits its creator")
            return None
        if schedule.paired and not self._ctx.require(Pairing).admits(schedule.principal):
            self._book.pause(schedule.name, "its creator is no longer paired")
            return None
        handled = self._progress.handled
        due = timing.latest(handled, self._now)
        # After the clock was set back, the queue's keys keep a run from happening twice.
        if due is not None or (timing.recurs and handled > self._now):
            self._book.note(schedule, replace(self._progress, handled=self._now))
        if due is not None:
            self._start(due, str(due))
        last = self._progress.last
        if last and last.outcome == "waiting" and last.retry_at <= self._now:
            self._retry(last)
        elif timing.after(self._progress.handled) is None:
            self._retire(last)
        return timing.after(self._now)

    async def deliver(self, event: Incoming, text: str) -> None:
        schedule = self._schedule
        if schedule.to != NOWHERE and not await self._send(event, text):
            self._leave_notice(event, text)
        self._end("answered")

    def fail(self, error: Exception) -> None:
        schedule, ctx, last = self._schedule, self._ctx, self._progress.last
        if last is None or last.outcome != "running":  # a crash has brought the failure twice
            return
        problem = str(error) if isinstance(error, PromusError) else type(error).__name__
        if _is_refusal(error):
            self._end("failed" if schedule.timing.recurs else "waiting", problem)
            self._book.pause(schedule.name, problem)
            ctx.notify(
                f"The schedule {schedule.name} has stopped, and others will as they come due. "
                f"{problem} Then run `promus cron resume --all`.",
                condition=KEY_REFUSED,
            )
        elif _will_pass(error) and last.retries < len(RETRY_MINUTES):
            self._end("waiting", problem, retry_at=self._now + 60 * RETRY_MINUTES[last.retries])
            if isinstance(error, BrainUnavailable):  # a spent budget has its own notice
                ctx.notify(f"Scheduled runs are waiting. {problem}", condition=_MODEL_DOWN)
        else:
            self._give_up(problem)

    @property
    def _progress(self) -> Progress:
        return self._book.progress(self._schedule)

    def _is_queued(self, run: Run) -> bool:
        return self._ctx.unanswered(self._schedule.principal, run.session) > 0

    def _start(self, due: float, key: str) -> None:
        schedule, last = self._schedule, self._progress.last
        if last and last.outcome == "running":
            return self._book.record(schedule, "skipped")
        stamp = f"{datetime.fromtimestamp(due, UTC):%Y%m%dT%H%M%SZ}"
        run = Run(due=due, session=f"cron-{schedule.name}-{stamp}-{os.urandom(2).hex()}")
        return self._submit(run, key, self._prompt(due), schedule.max_usd)

    def _retry(self, last: Run) -> None:
        """In the same session. A run that had begun is not asked again, or it might pay again."""
        lines = self._ctx.require(Ledger).lines(days=3, session=last.session)
        left = max(self._schedule.max_usd - sum(line.usd for line in lines), Decimal(0))
        run = Run(due=last.due, session=last.session, retries=last.retries + 1)
        text = _GO_ON if self._has_begun(last) else self._prompt(last.due)
        self._submit(run, os.urandom(4).hex(), text, left)

    def _has_begun(self, run: Run) -> bool:
        """A prompt to which the model never replied has been withdrawn from the session."""
        with suppress(ConfigError):  # it got no session
            said = self._ctx.require(Sessions).transcript(run.session, self._schedule.principal)
            return any(line.role in ("assistant", "tool_call") for line in said)
        return False

    def _prompt(self, due: float) -> str:
        schedule, show = self._schedule, self._schedule.timing.show
        late = (
            f" It is late: now it is {show(self._now)}." if self._now - due > _LATE_SECONDS else ""
        )
        heading = f"Scheduled run of {schedule.name}, due {show(due)}.{late}"
        return f"[{heading} Your last message is its result.]\n\n{schedule.prompt}"

    def _submit(self, run: Run, key: str, text: str, max_usd: Decimal) -> None:
        schedule = self._schedule
        is_new = self._ctx.submit(
            text,
            principal=schedule.principal,
            key=f"{schedule.id} {key}",
            session=run.session,
            reply_to=schedule.id,
            max_usd=max_usd,
            tools=schedule.tools,
            patient=False,  # waiting would hide a revoked key
        )
        if is_new:
            self._book.note(schedule, replace(self._progress, last=run))

    def _creator_has_left(self) -> bool:
        schedule = self._schedule
        if schedule.principal == OPERATOR or schedule.to in (ANYWHERE, NOWHERE):
            return False
        return schedule.to not in self._ctx.require(Channels).reaching(schedule.principal)

    def _retire(self, last: Run | None) -> None:
        """Remove a one-off that has nothing more to do."""
        schedule = self._schedule
        if last and last.outcome in ("running", "waiting"):
            return
        if last is None:
            self._ctx.require(Notices).notify_once(
                f"The schedule {schedule.name} was due {schedule.timing.text}, before this host "
                "took over. The other host may have run it, so this one has not."
            )
        self._book.remove(schedule.name)

    async def _send(self, event: Incoming, text: str) -> bool:
        schedule = self._schedule
        for name, channel in self._ctx.require(Channels).reaching(schedule.principal).items():
            if schedule.to in (ANYWHERE, name):
                try:
                    await channel.send(schedule.principal, text, key=f"run {event.id}")
                except Undeliverable:
                    continue
                return True
        return False

    def _leave_notice(self, event: Incoming, text: str) -> None:
        """It replaces one that nobody has read. A visitor's result is not for the operator."""
        if event.principal != OPERATOR:
            return
        notices, heading = self._ctx.require(Notices), f"The schedule {self._schedule.name} says: "
        for unread in notices.open(untold=True):
            if unread.message.startswith(heading):
                notices.resolve(unread.condition)
        message, rest = heading + text, f"… The rest is in the session {event.session}."
        if len(message) > MAX_MESSAGE_LENGTH:
            message = message[: MAX_MESSAGE_LENGTH - len(rest)] + rest
        notices.notify_once(message)

    def _give_up(self, problem: str) -> None:
        self._end("failed", problem)
        message = f"The schedule {self._schedule.name} failed. {problem}"
        if self._schedule.timing.recurs:
            self._ctx.notify(message, condition=failing(self._schedule))
        else:
            self._ctx.require(Notices).notify_once(message)

    def _end(self, outcome: Outcome, problem: str | None = None, *, retry_at: float = 0) -> None:
        with self._ctx.require(State).transaction():
            progress = self._progress
            if progress.last is None or progress.last.outcome != "running":
                return
            ended = replace(progress.last, outcome=outcome, problem=problem, retry_at=retry_at)
            self._book.note(self._schedule, replace(progress, last=ended))
        self._book.record(self._schedule, outcome)
        if outcome == "answered":
            self._ctx.resolve(failing(self._schedule))
            self._ctx.resolve(_MODEL_DOWN)


def _is_refusal(error: Exception) -> bool:
    """Whether the provider wants something that only the operator can give."""
    status = getattr(error.__cause__, "status_code", None)
    return isinstance(error, BrainUnavailable) and status in _REFUSALS


def _will_pass(error: Exception) -> bool:
    return isinstance(error, BrainUnavailable | DailyLimitError)
