"""Things that the operator should know, each told once for as long as it holds."""

import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs

from promus_core.redaction import redact

if TYPE_CHECKING:  # every command imports `Notice`, and most need no database
    from promus_core.clock import Clock
    from promus_core.state import State

logger = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 2000

_PASSING = "passing:"

_SCHEMA = [
    [
        """CREATE TABLE notices (
            condition TEXT PRIMARY KEY, message TEXT NOT NULL, since REAL NOT NULL,
            told INTEGER NOT NULL DEFAULT 0
        )"""
    ]
]


@attrs.frozen
class Notice:
    condition: str
    message: str
    since: float


class Notices:
    """Safe to use from any thread. `on_new` runs on the thread that raised the notice."""

    def __init__(self, state: "State", clock: "Clock") -> None:
        state.migrate("notices", _SCHEMA)
        self._state = state
        self._clock = clock
        self.on_new: Callable[[], object] = lambda: None

    def notify(self, condition: str, message: str) -> None:
        """Tell the operator, unless this condition was raised before and not resolved since."""
        sql = "INSERT OR IGNORE INTO notices VALUES (?, ?, ?, 0) RETURNING 1"
        row = (condition, redact(message)[:MAX_MESSAGE_LENGTH], self._clock.now())
        if self._state.value(sql, row):
            logger.info("Notice: %s", row[1])
            self.on_new()

    def notify_once(self, message: str) -> None:
        """Tell the operator of something that happened and is over. It goes once it is told."""
        self.notify(f"{_PASSING}{os.urandom(8).hex()}", message)

    def resolve(self, condition: str) -> None:
        """The condition no longer holds, so its next occurrence is news."""
        if self._state.value("SELECT 1 FROM notices WHERE condition = ?", (condition,)):
            self._state.execute("DELETE FROM notices WHERE condition = ?", (condition,))

    def open(self, *, untold: bool = False) -> list[Notice]:
        sql = "SELECT condition, message, since FROM notices WHERE told <= ? ORDER BY rowid"
        return [Notice(*row) for row in self._state.execute(sql, (int(not untold),))]

    def mark_told(self, notice: Notice) -> None:
        if notice.condition.startswith(_PASSING):
            self.resolve(notice.condition)
        sql = "UPDATE notices SET told = 1 WHERE condition = ? AND since = ?"
        self._state.execute(sql, (notice.condition, notice.since))
