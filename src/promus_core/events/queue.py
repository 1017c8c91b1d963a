"""Inputs from listeners, kept on disk until each has been answered."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import msgspec

from promus_core.clock import DAY, Clock
from promus_core.principals import Principal, parse_principal
from promus_core.state import State

KEYS_KEPT_SECONDS = 30 * DAY

Lane: TypeAlias = tuple[Principal, str]
"""A principal and a session. Its events are answered in order."""

_SCHEMA = [
    [
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, listener TEXT NOT NULL, key TEXT NOT NULL,
            principal TEXT NOT NULL, session TEXT NOT NULL, text TEXT NOT NULL,
            reply_to BLOB NOT NULL
        )""",
        "CREATE INDEX events_by_lane ON events (principal, session)",
        """CREATE TABLE event_keys (
            listener TEXT, key TEXT, at REAL NOT NULL, PRIMARY KEY (listener, key)
        ) WITHOUT ROWID""",
    ]
]


@attrs.frozen
class Incoming:
    """One message that a listener submitted."""

    id: int
    listener: str
    key: str
    principal: Principal
    session: str
    text: str
    reply_to: Any


class EventQueue:
    def __init__(self, state: State, clock: Clock) -> None:
        state.migrate("events", _SCHEMA)
        self._state = state
        self._clock = clock
        self.on_new: Callable[[Lane], object] = lambda _lane: None

    def put(self, listener: str, key: str, lane: Lane, text: str, reply_to: object) -> bool:
        """Return False if the listener has submitted this key before."""
        principal, session = lane
        with self._state.transaction():
            seen = "INSERT OR IGNORE INTO event_keys VALUES (?, ?, ?) RETURNING 1"
            if not self._state.value(seen, (listener, key, self._clock.now())):
                return False
            clean = text.encode(errors="replace").decode()
            self._state.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (listener, key, principal.key, session, clean, msgspec.json.encode(reply_to)),
            )
        self.on_new(lane)
        return True

    def lanes(self) -> list[Lane]:
        sql = "SELECT principal, session FROM events GROUP BY 1, 2 ORDER BY min(id)"
        return [(parse_principal(key), session) for key, session in self._state.execute(sql)]

    def first(self, lane: Lane) -> Incoming | None:
        principal, session = lane
        rows = self._state.execute(
            """SELECT id, listener, key, text, reply_to FROM events
            WHERE principal = ? AND session = ? ORDER BY id LIMIT 1""",
            (principal.key, session),
        )
        if not rows:
            return None
        number, listener, key, text, reply_to = rows[0]
        return Incoming(number, listener, key, *lane, text, msgspec.json.decode(reply_to))

    def finish(self, event: Incoming) -> None:
        self._state.execute("DELETE FROM events WHERE id = ?", (event.id,))

    def forget(self, principal: Principal) -> None:
        self._state.execute("DELETE FROM events WHERE principal = ?", (principal.key,))

    def drop_old_keys(self) -> None:
        oldest = self._clock.now() - KEYS_KEPT_SECONDS
        self._state.execute("DELETE FROM event_keys WHERE at < ?", (oldest,))
