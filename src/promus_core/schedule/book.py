"""An agent's schedules. Any process may change them; the one that serves runs them."""

import os
from collections.abc import Iterable
from decimal import Decimal

import attrs
import msgspec
from msgspec.structs import replace

from promus_core.active_host import last_takeover, was_active
from promus_core.activity import ActivityLog
from promus_core.clock import DAY, Clock
from promus_core.config import Config
from promus_core.config.checks import names, optional_decimal
from promus_core.context import PluginContext
from promus_core.errors import ConfigError, LimitError
from promus_core.events import EventQueue
from promus_core.pairing import Pairing
from promus_core.principals import OPERATOR, Operator, Principal
from promus_core.schedule.channels import Channels
from promus_core.schedule.timing import Timing
from promus_core.schedule.values import ANYWHERE, DEFAULT_MAX_USD, NOWHERE, Progress, Run, Schedule
from promus_core.shapes import suggestion
from promus_core.state import State, Store

MAX_SCHEDULES, MAX_FOR_A_VISITOR = 100, 10
KEY_REFUSED = "schedules stopped"

_PREFIX = "schedule "


def runs_schedules(config: Config) -> bool:
    """An embedded agent opts in, since most are never asked to `serve`."""
    return not config.embedded or config.tools.get("cron.*", False)


@attrs.frozen
class ScheduleStatus:
    schedule: Schedule
    next_due: int | None
    """In the past if the run is overdue, because nothing serves the agent."""
    last: Run | None


class Schedules:
    """`agent.require(Schedules)` gives it. With a `principal`, a method sees only theirs."""

    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx
        self._state = ctx.require(State)
        self._clock = ctx.require(Clock)
        self._progress = self._state.store("schedule progress")

    @property
    def run_here(self) -> bool:
        """Whether this was the active host when the chain was last asked."""
        return was_active(self._state)

    def draft(
        self,
        when: str,
        prompt: str,
        *,
        name: str | None = None,
        zone: str | None = None,
        max_usd: Decimal | str | None = None,
        to: str = ANYWHERE,
        tools: Iterable[str] | None = None,
        principal: Principal = OPERATOR,
    ) -> Schedule:
        """Check a schedule, for `add` to store.

        Args:
            when: A cron line, "every 2h", "in 30m", "17:30" or "2030-05-01 09:00".
            zone: Such as "Europe/Paris"; by default this machine's.
            max_usd: Once a run has cost this much, it fails.
            to: Where results go: "auto", "none", or the plugin that offers a channel.
            tools: Patterns of names that narrow the principal's tools.
            principal: Whose rights the runs have, and who gets the results.
        """
        if not runs_schedules(self._ctx.config):
            raise ConfigError('This agent runs no schedules. Give it tools={"cron.*": True}.')
        running = self._ctx.require(Channels).reaching(principal)
        if to not in (known := {ANYWHERE, NOWHERE, *running, *self._ctx.config.plugins}):
            raise ConfigError(f"{to!r:.60} is no channel of this agent. {suggestion(to, known)}")
        cap = optional_decimal(max_usd)
        schedule = Schedule(
            name=os.urandom(3).hex() if name is None else name,
            prompt=prompt.encode(errors="replace").decode().strip(),
            timing=Timing.parse(when, zone, self._clock.now()),
            creator=principal.key,
            max_usd=DEFAULT_MAX_USD if cap is None else cap,
            to=to,
            tools=None if tools is None else names(tools),
            id=os.urandom(4).hex(),
            paired=principal != OPERATOR and self._ctx.require(Pairing).admits(principal),
        )
        self._check_room(schedule)
        return schedule

    def add(self, schedule: Schedule) -> ScheduleStatus:
        with self._state.transaction(durable=True):
            self._check_room(schedule)
            self._save(schedule)
            first = self._clock.now() if schedule.timing.recurs else 0
            self.note(schedule, Progress(handled=first))
        self.record(schedule, "added")
        return self._status(schedule)

    def get(self, name: str, principal: Principal | None = None) -> ScheduleStatus:
        return self._status(self._find(name, principal))

    def remove(self, name: str, principal: Principal | None = None) -> None:
        """Also stops a run that is under way. The sessions of its runs are kept."""
        with self._state.transaction(durable=True):
            if name in self.damaged() and principal in (None, OPERATOR):
                self._ctx.portable_state.delete(_PREFIX + name)
                return
            schedule = self._find(name, principal)
            if last := self.progress(schedule).last:
                self._ctx.require(EventQueue).drop((schedule.principal, last.session))
            self._store(schedule.principal).delete(_PREFIX + name)
            self._progress.delete(schedule.id)
        self._ctx.resolve(failing(schedule))
        if not any(each.stopped for each in self.all()):
            self._ctx.resolve(KEY_REFUSED)
        self.record(schedule, "removed")

    def pause(self, name: str, reason: str = "it was paused") -> ScheduleStatus:
        """A run that is under way still finishes."""
        with self._state.transaction(durable=True):
            self._save(schedule := replace(self._find(name), stopped=reason))
        self.record(schedule, "paused")
        return self._status(schedule)

    def resume(self, name: str) -> ScheduleStatus:
        """A recurring schedule goes on with its next run. A one-off that is overdue runs now."""
        with self._state.transaction(durable=True):
            schedule = self._find(name)
            if schedule.stopped and schedule.timing.recurs:
                self.note(schedule, replace(self.progress(schedule), handled=self._clock.now()))
            self._save(schedule := replace(schedule, stopped=None))
        self._ctx.resolve(KEY_REFUSED)
        self.record(schedule, "resumed")
        return self._status(schedule)

    def run_now(self, name: str) -> None:
        """Ask for one more run, also of a paused schedule. Its other runs are not affected."""
        with self._state.transaction(durable=True):
            schedule = self._find(name)
            progress = self.progress(schedule)
            if progress.last and progress.last.outcome == "running":
                raise ConfigError(f"{name} is running already. Wait for it to end.")
            self.note(schedule, replace(progress, by_hand=True))

    def forget(self, principal: Principal) -> None:
        for status in self.list(principal):
            self.remove(status.schedule.name)

    def all(self) -> list[Schedule]:
        return [schedule for schedule in self._read().values() if schedule]

    def damaged(self) -> list[str]:
        """The names of entries, brought by a checkpoint, that this version cannot run."""
        return [name for name, schedule in self._read().items() if schedule is None]

    def progress(self, schedule: Schedule) -> Progress:
        """Runs up to this host's takeover count as handled: the host before may have made them."""
        now, stored = self._clock.now(), self._progress.get(schedule.id)
        progress = msgspec.convert(stored, Progress) if stored else None
        takeover = last_takeover(self._state)
        if takeover is None or takeover.at > now + DAY:  # which only a wrong clock explains
            if progress is None:
                self.note(schedule, progress := Progress(handled=now))
            return progress
        if progress and progress.handled >= takeover.at:
            return progress
        return replace(progress or Progress(handled=0), handled=takeover.at)

    def note(self, schedule: Schedule, progress: Progress) -> None:
        self._progress.set(schedule.id, progress)

    def record(self, schedule: Schedule, outcome: str) -> None:
        self._ctx.require(ActivityLog).record(
            "schedule", id=schedule.id, principal=schedule.creator, outcome=outcome
        )

    def list(self, principal: Principal | None = None) -> list[ScheduleStatus]:
        """The soonest first."""
        found = [self._status(each) for each in self.all() if principal in (None, each.principal)]
        return sorted(found, key=lambda status: (status.next_due is None, status.next_due))

    def _status(self, schedule: Schedule) -> ScheduleStatus:
        progress = self.progress(schedule)
        due = None if schedule.stopped else schedule.timing.after(progress.handled)
        return ScheduleStatus(schedule, due, progress.last)

    def _find(self, name: str, principal: Principal | None = None) -> Schedule:
        theirs = {each.name: each for each in self.all() if principal in (None, each.principal)}
        if name not in theirs:
            hint = suggestion(name, theirs) if theirs else "Add one first."
            raise ConfigError(f"There is no schedule {name!r:.60}. {hint}")
        return theirs[name]

    def _check_room(self, schedule: Schedule) -> None:
        existing = self.all()
        if any(each.name == schedule.name for each in existing):
            raise ConfigError(f"There is a schedule {schedule.name!r}. Remove it, or name another.")
        limit = MAX_SCHEDULES if schedule.principal == OPERATOR else MAX_FOR_A_VISITOR
        if sum(each.creator == schedule.creator for each in existing) >= limit:
            raise LimitError(f"There are {limit} schedules already. Remove one first.")

    def _read(self) -> dict[str, Schedule | None]:
        stored = self._ctx.state.items() | self._ctx.portable_state.items()
        ours = {k.removeprefix(_PREFIX): v for k, v in stored.items() if k.startswith(_PREFIX)}
        return {name: _decode(name, value) for name, value in ours.items()}

    def _save(self, schedule: Schedule) -> None:
        self._store(schedule.principal).set(_PREFIX + schedule.name, schedule)

    def _store(self, principal: Principal) -> Store:
        """What guests and peers wrote never leaves the host."""
        return self._ctx.portable_state if isinstance(principal, Operator) else self._ctx.state


def failing(schedule: Schedule) -> str:
    """The condition under which the operator hears, once, that its runs fail."""
    return f"schedule failing {schedule.id}"


def _decode(name: str, value: object) -> Schedule | None:
    try:
        schedule = msgspec.convert(value, Schedule)
        schedule.timing.show(schedule.timing.after(0) or 0)
    except (ConfigError, LimitError, ValueError, LookupError, OverflowError, OSError):
        return None
    return schedule if schedule.name == name else None
