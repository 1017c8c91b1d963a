"""One conversation on disk, open for the length of a turn.

History is append-only. Compaction moves the start of what the model sees, and a withdrawn message
stays in the transcript.
"""

import os

import attrs
import msgspec

from promus_core.brain import Block
from promus_core.clock import Clock
from promus_core.principals import Principal
from promus_core.state import State
from promus_core.turn.messages import BYTES_PER_TOKEN, Kind, Message, without_thinking

SCHEMA = [
    [
        """CREATE TABLE sessions (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            principal TEXT NOT NULL, name TEXT NOT NULL, uid TEXT NOT NULL,
            created REAL NOT NULL, updated REAL NOT NULL,
            length INTEGER NOT NULL DEFAULT 0,
            tokens INTEGER NOT NULL DEFAULT 0,
            indexed INTEGER NOT NULL DEFAULT 0,
            UNIQUE (principal, name)
        )""",
        """CREATE TABLE prefixes (
            session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
            fingerprint BLOB NOT NULL, system TEXT NOT NULL, summary BLOB,
            window_start INTEGER NOT NULL, thinking_start INTEGER NOT NULL
        )""",
        """CREATE TABLE messages (
            id INTEGER PRIMARY KEY,
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE, seq INTEGER NOT NULL,
            kind INTEGER NOT NULL, at REAL NOT NULL, tokens INTEGER NOT NULL,
            has_thinking INTEGER NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0, turn_key TEXT,
            body BLOB NOT NULL,
            UNIQUE (session, seq)
        )""",
        """CREATE TABLE early_results (
            session INTEGER REFERENCES sessions ON DELETE CASCADE, position INTEGER,
            block BLOB NOT NULL, PRIMARY KEY (session, position)
        )""",
    ],
    ["CREATE INDEX turns_by_key ON messages (session, turn_key, seq) WHERE turn_key IS NOT NULL"],
    ["ALTER TABLE prefixes ADD COLUMN tool_tokens INTEGER NOT NULL DEFAULT 0"],
]


@attrs.frozen
class Prefix:
    """What comes before the history. `fingerprint` covers the model, tools and instructions."""

    fingerprint: bytes = b""
    system: str = ""
    summary: bytes | None = None
    window_start: int = 0
    thinking_start: int = 0
    """Reasoning is bound to all that precedes it, so earlier blocks are left out."""
    tool_tokens: int = 0

    @property
    def tokens(self) -> int:
        return (len(self.system) + len(self.summary or b"")) // BYTES_PER_TOKEN + self.tool_tokens


@attrs.frozen
class Entry:
    seq: int
    kind: Kind
    tokens: int
    body: bytes


class Session:
    """Use it only while holding the session's lock."""

    def __init__(self, state: State, clock: Clock, principal: Principal, name: str) -> None:
        self._state = state
        self._clock = clock
        self.principal = principal
        self.name = name
        now = clock.now()
        rows = state.execute(
            """SELECT id, uid, updated, length, tokens FROM sessions
            WHERE principal = ? AND name = ?""",
            (principal.key, name),
        ) or state.execute(
            """INSERT INTO sessions (principal, name, uid, created, updated) VALUES (?, ?, ?, ?, ?)
            RETURNING id, uid, updated, length, tokens""",
            (principal.key, name, os.urandom(12).hex(), now, now),
        )
        self._id, self._uid, updated, length, tokens = rows[0]
        self.length: int = length
        self.tokens: int = tokens
        self.idle_seconds: float = now - updated
        stored = state.execute(
            """SELECT fingerprint, system, summary, window_start, thinking_start, tool_tokens
            FROM prefixes WHERE session = ?""",
            (self._id,),
        )
        self.prefix = Prefix(*stored[0]) if stored else Prefix()
        self.history: list[bytes] = []
        self.last_kind: Kind | None = None
        if self.length:
            self._load()

    def call_key(self, position: int, seq: int | None = None) -> str:
        """Names a call, by default of the last message, for good: the model's ids may repeat."""
        return f"{self._uid}:{self.length - 1 if seq is None else seq}:{position}"

    def append(
        self, message: Message, *, turn_key: str | None = None, measured_tokens: int = 0
    ) -> None:
        """`measured_tokens` is the provider's count of the whole context with this message."""
        now = self._clock.now()
        tokens = measured_tokens or self.tokens + message.tokens
        place = (self._id, self.length, message.kind, now)
        with self._state.transaction():
            if not self.length:
                self._store_prefix(self.prefix)
            self._state.execute(
                """INSERT INTO messages
                (session, seq, kind, at, tokens, has_thinking, turn_key, body)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
                (*place, message.tokens, message.has_thinking, turn_key, message.body),
            )
            self._state.execute(
                "UPDATE sessions SET updated = ?, length = length + 1, tokens = ? WHERE id = ?",
                (now, tokens, self._id),
            )
            if message.kind is Kind.RESULTS:
                self._state.execute("DELETE FROM early_results WHERE session = ?", (self._id,))
        self.length += 1
        self.tokens = tokens
        self.history.append(message.body)
        self.last_kind = message.kind

    def keep_early_result(self, position: int, block: Block) -> None:
        """Save a result while its siblings still run, so that a crash does not lose it."""
        row = (self._id, position, msgspec.json.encode(block))
        self._state.execute("REPLACE INTO early_results VALUES (?, ?, ?)", row)

    def early_results(self) -> dict[int, Block]:
        sql = "SELECT position, block FROM early_results WHERE session = ?"
        rows = self._state.execute(sql, (self._id,))
        return {position: msgspec.json.decode(block) for position, block in rows}

    def change_prefix(self, **changes: object) -> None:
        """Change what precedes the history, which ends the validity of the reasoning so far."""
        prefix = attrs.evolve(self.prefix, thinking_start=self.length, **changes)  # type: ignore[arg-type]
        if not self.length:  # it is stored with the first message
            self.prefix, self.tokens = prefix, prefix.tokens
            return
        self._store_prefix(prefix)
        self.prefix = prefix
        self._load()
        self._estimate_tokens()

    def withdraw(self, start: int) -> None:
        """Hide the messages from `start` on from the model."""
        sql = "UPDATE messages SET withdrawn = 1 WHERE session = ? AND seq >= ?"
        self._state.execute(sql, (self._id, start))
        self._load()
        self._estimate_tokens()

    def rewind(self, start: int) -> None:
        """Withdraw from `start` on. A summary that reaches that far gives way to its messages."""
        self._state.execute("DELETE FROM early_results WHERE session = ?", (self._id,))
        self.withdraw(start)
        if start < self.prefix.window_start:
            self.change_prefix(summary=None, window_start=0)

    def entries(self, start: int, *, withdrawn_too: bool = False) -> list[Entry]:
        """The messages from `start` on."""
        rows = self._state.execute(
            """SELECT seq, kind, tokens, body FROM messages
            WHERE session = ? AND seq >= ? AND withdrawn <= ? ORDER BY seq""",
            (self._id, start, withdrawn_too),
        )
        return [Entry(seq, Kind(kind), tokens, body) for seq, kind, tokens, body in rows]

    def start_of(self, turn_key: str) -> int | None:
        """Where the turn with this key began, if it did."""
        sql = "SELECT max(seq) FROM messages WHERE session = ? AND turn_key = ?"
        start: int | None = self._state.value(sql, (self._id, turn_key))
        return start

    def _store_prefix(self, prefix: Prefix) -> None:
        row = (self._id, *attrs.astuple(prefix))
        self._state.execute("REPLACE INTO prefixes VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _load(self) -> None:
        rows = self._state.execute(
            """SELECT body, has_thinking AND seq < ?, kind FROM messages
            WHERE session = ? AND seq >= ? AND NOT withdrawn ORDER BY seq""",
            (self.prefix.thinking_start, self._id, self.prefix.window_start),
        )
        self.history = [self.prefix.summary] if self.prefix.summary else []
        self.history += [without_thinking(body) if stale else body for body, stale, _ in rows]
        self.last_kind = Kind(rows[-1][2]) if rows else None

    def _estimate_tokens(self) -> None:
        self.tokens = self._state.value(
            """UPDATE sessions SET tokens = ? + (
                SELECT coalesce(sum(tokens), 0) FROM messages
                WHERE session = sessions.id AND seq >= ? AND NOT withdrawn
            ) WHERE id = ? RETURNING tokens""",
            (self.prefix.tokens, self.prefix.window_start, self._id),
        )
