"""The operator's brake. It holds for every process of the agent at once, and across restarts."""

from promus_core.activity import ActivityLog
from promus_core.state import State


class Pause:
    """While it is on, nothing is spent and no unattended turn runs. Syncs and deadlines go on."""

    def __init__(self, state: State, log: ActivityLog) -> None:
        self._store = state.store("pause")
        self._log = log

    @property
    def is_on(self) -> bool:
        return bool(self._store.get("on"))

    def switch(self, *, on: bool) -> None:
        if on != self.is_on:
            self._store.set("on", on)
            self._log.record("pause" if on else "resume")
