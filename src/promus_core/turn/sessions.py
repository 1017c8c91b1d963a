"""All of an agent's sessions. They stay on this host, and each belongs to one principal."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import attrs

from promus_core.approvals import Approvals
from promus_core.clock import Clock
from promus_core.errors import ConfigError
from promus_core.ledger import Ledger
from promus_core.locks import Locks
from promus_core.principals import OPERATOR, Principal
from promus_core.state import State
from promus_core.turn.messages import Kind, text_of
from promus_core.turn.rewinding import EditHistory, Rewind, RewindPoint, rewind_messages
from promus_core.turn.session import SCHEMA, Session
from promus_core.turn.session_search import SessionHit, SessionSearch
from promus_core.turn.transcript import TranscriptLine, as_markdown, lines_of

_TITLE_CHARACTERS = 100
_RECALLED_PROMPTS, _RECALLED_BYTES = 200, 8000
_FROM_A_LISTENER = "coalesce(turn_key, '') LIKE 'event %'"


@attrs.frozen
class SessionInfo:
    name: str
    created: float
    updated: float
    messages: int
    title: str = ""
    """The start of its first prompt."""
    unattended: bool = False
    """A listener began it."""


@attrs.frozen
class Arrival:
    """A message, job or schedule with which a listener began a turn."""

    principal: str
    session: str
    text: str


class Sessions:
    """`edits` gives the services that can undo edits."""

    def __init__(
        self,
        state: State,
        locks: Locks,
        clock: Clock,
        approvals: Approvals,
        ledger: Ledger,
        edits: Callable[[], Sequence[EditHistory]],
    ) -> None:
        state.migrate("sessions", SCHEMA)
        self._state = state
        self._locks = locks
        self._clock = clock
        self._approvals = approvals
        self._ledger = ledger
        self._edits = edits
        self._search = SessionSearch(state)

    @asynccontextmanager
    async def open(self, principal: Principal, name: str) -> AsyncIterator[Session]:
        """Wait for the session's running turn, then hold it. A new name makes a new session."""
        async with self._locks.hold(_lock_name(principal, name)):
            yield Session(self._state, self._clock, principal, name)

    def transcript(
        self, name: str, principal: Principal = OPERATOR, *, last: int | None = None
    ) -> list[TranscriptLine]:
        """All that was said, also what compaction folded away, or else its `last` live messages."""
        rows = self._state.execute(
            """SELECT at, kind, body, withdrawn FROM messages
            WHERE session = ? AND withdrawn <= ? ORDER BY seq DESC LIMIT ?""",
            (self._id(principal, name), last is None, -1 if last is None else last),
        )
        return [line for row in reversed(rows) for line in lines_of(*row)]

    def export(self, name: str, principal: Principal = OPERATOR) -> str:
        """The transcript as markdown."""
        return as_markdown(name, self.transcript(name, principal))

    def size(self, name: str, principal: Principal = OPERATOR) -> tuple[int, int]:
        """The tokens and the messages that the model would be sent. Zeros for a new name."""
        rows = self._state.execute(
            """SELECT tokens, (
                SELECT count(*) FROM messages
                WHERE session = sessions.id AND seq >= window_start AND NOT withdrawn
            ) FROM sessions JOIN prefixes ON prefixes.session = id
            WHERE principal = ? AND name = ?""",
            (principal.key, name),
        )
        return (rows[0][0], rows[0][1]) if rows else (0, 0)

    def recent_prompts(self) -> list[str]:
        """The operator's own latest short messages in all sessions, the newest first."""
        rows = self._state.execute(
            f"""SELECT body FROM messages CROSS JOIN sessions ON sessions.id = session
            WHERE principal = ? AND kind = ? AND length(body) < ? AND NOT {_FROM_A_LISTENER}
            ORDER BY messages.id DESC LIMIT ?""",
            (OPERATOR.key, Kind.PROMPT, _RECALLED_BYTES, _RECALLED_PROMPTS),
        )
        return list(dict.fromkeys(text_of(body) for (body,) in rows))

    def follow_arrivals(self) -> Callable[[], list[Arrival]]:
        """A function that gives what arrived, in any process, since it was last called."""
        newest = "SELECT coalesce(max(id), 0) FROM messages"
        seen = self._state.value(newest)

        def arrivals() -> list[Arrival]:
            nonlocal seen
            start, seen = seen, self._state.value(newest)
            rows = self._state.execute(
                f"""SELECT principal, name, body
                FROM messages JOIN sessions ON sessions.id = session
                WHERE messages.id > ? AND messages.id <= ? AND {_FROM_A_LISTENER}
                ORDER BY messages.id""",
                (start, seen),
            )
            return [Arrival(whose, name, text_of(body)) for whose, name, body in rows]

        return arrivals

    def rewind_points(self, name: str, principal: Principal = OPERATOR) -> list[RewindPoint]:
        """The prompts that still count, the newest first. None for a new name."""
        rows = self._state.execute(
            """SELECT seq, at, body FROM messages JOIN sessions ON sessions.id = session
            WHERE principal = ? AND name = ? AND kind = ? AND NOT withdrawn ORDER BY seq DESC""",
            (principal.key, name, Kind.PROMPT),
        )
        return [RewindPoint(seq, at, text_of(body)) for seq, at, body in rows]

    def edited_files(
        self, name: str, point: RewindPoint, principal: Principal = OPERATOR
    ) -> list[Path]:
        """The files that rewinding to `point` would put back."""
        return [f for one in self._edits() for f in one.edited_files(principal, name, point.at)]

    def text_replaced_by(self, name: str, text: str, principal: Principal = OPERATOR) -> str:
        """What a file held before the session wrote `text` to it, or nothing."""
        return "".join(one.text_replaced_by(principal, name, text) for one in self._edits())

    async def rewind(
        self,
        name: str,
        point: RewindPoint,
        principal: Principal = OPERATOR,
        *,
        messages: bool = True,
        files: bool = True,
    ) -> Rewind:
        """Go back to before a prompt. A file that something else has changed since is skipped."""
        self._id(principal, name)
        async with self.open(principal, name) as session:
            if point not in self.rewind_points(name, principal):
                raise ConfigError(f"{name!r} no longer has that message. Choose another.")
            undone: dict[Path, str | None] = {}
            for one in self._edits() if files else ():
                undone |= await asyncio.to_thread(one.undo_edits, principal, name, point.at)
            with self._state.transaction():
                paid = rewind_messages(session, point.position, self._ledger) if messages else []
        skipped = {path: why for path, why in undone.items() if why}
        return Rewind([path for path in undone if path not in skipped], skipped, paid)

    def search(
        self, query: str, principal: Principal = OPERATOR, *, limit: int = 10
    ) -> list[SessionHit]:
        """The best matches in what this principal and the model said to each other."""
        return self._search.find(query, principal, limit)

    async def delete(self, name: str, principal: Principal = OPERATOR) -> None:
        """Erase a session, once its running turn has ended."""
        self._id(principal, name)
        await self._delete(principal, name)
        self._search.purge()

    async def start_over(self, name: str, principal: Principal = OPERATOR) -> None:
        """Free the name for a new conversation. The old one stays, as NAME~NUMBER."""
        async with self._locks.hold(_lock_name(principal, name)):
            with self._state.transaction():
                self._state.execute(
                    """UPDATE OR IGNORE sessions SET name = name || '~' || id
                    WHERE principal = ? AND name = ?""",
                    (principal.key, name),
                )
                self._approvals.revoke(principal, session=name)

    async def delete_all(self, principal: Principal) -> None:
        for session in self.list(principal):
            await self._delete(principal, session.name)
        self._search.purge()

    async def _delete(self, principal: Principal, name: str) -> None:
        async with self._locks.hold(_lock_name(principal, name)):
            for history in self._edits():
                history.drop_edits(principal, name)
            with self._state.transaction():
                self._search.remove(principal, name)
                sql = "DELETE FROM sessions WHERE principal = ? AND name = ?"
                self._state.execute(sql, (principal.key, name))
                self._approvals.revoke(principal, session=name)

    def _id(self, principal: Principal, name: str) -> int:
        sql = "SELECT id FROM sessions WHERE principal = ? AND name = ?"
        found: int | None = self._state.value(sql, (principal.key, name))
        if found is None:
            raise ConfigError(f"{principal.key} has no session {name!r}.")
        return found

    def list(self, principal: Principal = OPERATOR) -> list[SessionInfo]:
        """The principal's sessions, the most recently used first."""
        rows = self._state.execute(
            f"""SELECT name, created, updated, length, body, {_FROM_A_LISTENER}
            FROM sessions LEFT JOIN messages ON session = sessions.id AND seq = 0
            WHERE principal = ? ORDER BY updated DESC""",
            (principal.key,),
        )
        return [
            SessionInfo(name, created, updated, length, _title(first), bool(unattended))
            for name, created, updated, length, first, unattended in rows
        ]


def _title(body: bytes | None) -> str:
    return " ".join(text_of(body)[:_TITLE_CHARACTERS].split()) if body else ""


def _lock_name(principal: Principal, name: str) -> str:
    return hashlib.sha256(f"{principal.key}\0{name}".encode()).hexdigest()[:32]
