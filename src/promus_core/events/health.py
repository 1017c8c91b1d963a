"""Whether each listener is getting through, kept where any process can read it."""

import attrs
import msgspec

from promus_core.clock import Clock
from promus_core.notices import Notices
from promus_core.redaction import redact
from promus_core.state import State

GRACE_SECONDS = 60
"""A listener that reports failures is down once they have gone on for this long."""

_WRITE_EVERY_SECONDS = 10


@attrs.frozen(kw_only=True)
class ListenerHealth:
    listener: str
    started: float
    quiet_seconds: float | None = None
    succeeded: float | None = None
    failing_since: float | None = None
    problem: str | None = None
    crashed: bool = False

    @property
    def healthy(self) -> bool:
        return self.problem is None


class Health:
    """It also tells the operator, once for each outage, that a listener is down."""

    def __init__(self, state: State, notices: Notices, clock: Clock) -> None:
        self._store = state.store("listener health")
        self._notices = notices
        self._clock = clock
        self._silent: set[str] = set()

    def listeners(self) -> list[ListenerHealth]:
        """The listeners of the process that serves the agent, or that served it last."""
        stored = msgspec.convert(list(self._store.items().values()), list[ListenerHealth])
        return [self._judge(health) for health in stored]

    def begin(self, quiet_seconds: dict[str, float | None]) -> None:
        """These listeners start now, and no others run. A problem stands until a success."""
        before = {name: self._get(name) for name in self._store.items()}
        with self._store.transaction():
            self._store.clear()
            for name, quiet in quiet_seconds.items():
                known = before.pop(name, None) or self._get(name)
                self._put(known, started=self._clock.now(), quiet_seconds=quiet)
        for gone in before:
            self._notices.resolve(_condition(gone))

    def succeeded(self, listener: str) -> None:
        health, now = self._get(listener), self._clock.now()
        interval = min(_WRITE_EVERY_SECONDS, (health.quiet_seconds or GRACE_SECONDS) / 10)
        if health.problem or abs(now - (health.succeeded or 0)) >= interval:
            self._recover(health, succeeded=now)

    def failed(self, listener: str, problem: str, *, crashed: bool = False) -> None:
        health = self._get(listener)
        since = health.failing_since or self._clock.now()
        health = self._put(
            health, failing_since=since, problem=redact(problem)[:500], crashed=crashed
        )
        if crashed:
            self._announce(health)

    def finished(self, listener: str) -> None:
        """It returned, having nothing more to listen for."""
        self._recover(self._get(listener), quiet_seconds=None)

    def outlived_crash(self, listener: str) -> None:
        """For a listener that reports nothing, staying up is the only sign of recovery."""
        if (health := self._get(listener)).crashed:
            self._recover(health)

    def review(self) -> None:
        """Raise a notice for each listener that has been failing or silent for too long."""
        was_silent, self._silent = self._silent, set()
        for health in self.listeners():
            if health.failing_since is None:
                continue
            if self._get(health.listener).healthy:
                # After a laptop's sleep every listener seems silent, so each gets another round.
                self._silent.add(health.listener)
                if health.listener in was_silent:
                    self._announce(health)
            elif self._clock.now() - health.failing_since >= GRACE_SECONDS:
                self._announce(health)

    def _judge(self, health: ListenerHealth) -> ListenerHealth:
        if health.problem or health.quiet_seconds is None:
            return health
        due = max(health.started, health.succeeded or 0) + health.quiet_seconds
        if self._clock.now() <= due:
            return health
        problem = f"it has not succeeded for over {health.quiet_seconds:g} seconds"
        return attrs.evolve(health, failing_since=due, problem=problem)

    def _recover(self, health: ListenerHealth, **changes: float | None) -> None:
        self._put(health, failing_since=None, problem=None, crashed=False, **changes)
        self._notices.resolve(_condition(health.listener))

    def _announce(self, health: ListenerHealth) -> None:
        message = f"The listener {health.listener} is down: {health.problem}"
        self._notices.notify(_condition(health.listener), message)

    def _get(self, listener: str) -> ListenerHealth:
        blank = {"listener": listener, "started": self._clock.now()}
        return ListenerHealth(**self._store.get(listener, blank))

    def _put(self, health: ListenerHealth, **changes: float | str | None) -> ListenerHealth:
        changed = attrs.evolve(health, **changes)  # type: ignore[arg-type]
        self._store.set(health.listener, changed)
        return changed


def _condition(listener: str) -> str:
    return f"core:listener down {listener}"
