"""Inputs from listeners, kept on disk until each has been answered."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias

import attrs
import msgspec

from promus_core.clock import DAY, Clock
from promus_core.config.checks import names, not_negative, optional_decimal
from promus_core.principals import Principal, parse_principal
from promus_core.state import State

KEYS_KEPT_SECONDS = 30 * DAY
START_OVER = ""
"""In place of a listener's name: no message, but where a lane's new conversation begins."""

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
    ],
    ["ALTER TABLE events ADD COLUMN terms BLOB"],
]


@attrs.frozen(kw_only=True)
class Terms:
    """What goes with a message. `ListenerContext.submit` explains each."""

    images: tuple[tuple[bytes, str], ...] = attrs.field(default=(), repr=False)
    max_usd: Decimal | None = attrs.field(
        default=None, converter=optional_decimal, validator=not_negative
    )
    tools: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(names)
    )
    patient: bool = True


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
    terms: Terms = attrs.field(factory=Terms)


class EventQueue:
    def __init__(self, state: State, clock: Clock) -> None:
        state.migrate("events", _SCHEMA)
        self._state = state
        self._clock = clock
        self.on_change: Callable[[Lane], object] = lambda _lane: None

    def put(
        self, listener: str, key: str, lane: Lane, text: str, reply_to: object, terms: Terms
    ) -> bool:
        """Return False if the listener has submitted this key before."""
        principal, session = lane
        with self._state.transaction():
            seen = "INSERT OR IGNORE INTO event_keys VALUES (?, ?, ?) RETURNING 1"
            if not self._state.value(seen, (listener, key, self._clock.now())):
                return False
            clean = text.encode(errors="replace").decode()
            extras = (msgspec.json.encode(reply_to), msgspec.msgpack.encode(terms))
            self._state.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (listener, key, principal.key, session, clean, *extras),
            )
        self.on_change(lane)
        return True

    def lanes(self) -> list[Lane]:
        sql = "SELECT principal, session FROM events GROUP BY 1, 2 ORDER BY min(id)"
        return [(parse_principal(key), session) for key, session in self._state.execute(sql)]

    def first(self, lane: Lane) -> Incoming | None:
        principal, session = lane
        rows = self._state.execute(
            """SELECT id, listener, key, text, reply_to, terms FROM events
            WHERE principal = ? AND session = ? ORDER BY id LIMIT 1""",
            (principal.key, session),
        )
        if not rows:
            return None
        number, listener, key, text, reply_to, encoded = rows[0]
        terms = msgspec.msgpack.decode(encoded, type=Terms) if encoded else Terms()
        return Incoming(number, listener, key, *lane, text, msgspec.json.decode(reply_to), terms)

    def first_listener(self, lane: Lane) -> str | None:
        sql = "SELECT listener FROM events WHERE principal = ? AND session = ? ORDER BY id LIMIT 1"
        listener: str | None = self._state.value(sql, (lane[0].key, lane[1]))
        return listener

    def holds(self, event_id: int) -> bool:
        return bool(self._state.value("SELECT 1 FROM events WHERE id = ?", (event_id,)))

    def count(self, lane: Lane | None = None) -> int:
        """How many messages are unanswered, in one lane or in all."""
        if lane is None:
            return int(self._state.value("SELECT count(*) FROM events"))
        sql = "SELECT count(*) FROM events WHERE principal = ? AND session = ?"
        return int(self._state.value(sql, (lane[0].key, lane[1])))

    def drop(self, lane: Lane) -> int:
        """Discard the lane's messages, also the one being answered. Returns how many."""
        sql = """DELETE FROM events WHERE principal = ? AND session = ? AND listener != ?
            RETURNING 1"""
        dropped = len(self._state.execute(sql, (lane[0].key, lane[1], START_OVER)))
        self.on_change(lane)
        return dropped

    def start_over(self, lane: Lane) -> None:
        """Have the lane's later messages begin a new conversation."""
        self._state.execute(
            "INSERT INTO events VALUES (NULL, ?, '', ?, ?, '', 'null', NULL)",
            (START_OVER, lane[0].key, lane[1]),
        )
        self.on_change(lane)

    def finish(self, event: Incoming) -> None:
        self._state.execute("DELETE FROM events WHERE id = ?", (event.id,))

    def forget(self, principal: Principal) -> None:
        self._state.execute("DELETE FROM events WHERE principal = ?", (principal.key,))

    def drop_old_keys(self) -> None:
        oldest = self._clock.now() - KEYS_KEPT_SECONDS
        self._state.execute("DELETE FROM event_keys WHERE at < ?", (oldest,))
