"""All of an agent's sessions. They stay on this host, and each belongs to one principal."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import attrs
import msgspec

from promus_core.approvals import Approvals
from promus_core.clock import Clock
from promus_core.errors import ConfigError
from promus_core.locks import Locks
from promus_core.principals import OPERATOR, Principal
from promus_core.state import State
from promus_core.turn.messages import Kind, blocks_of, result_text
from promus_core.turn.session import SCHEMA, Session
from promus_core.turn.session_search import SessionHit, SessionSearch

_ROLES = {Kind.PROMPT: "user", Kind.NOTE: "runtime"}


@attrs.frozen
class SessionInfo:
    name: str
    created: float
    updated: float
    messages: int


@attrs.frozen
class TranscriptLine:
    """`role` is "user", "assistant", "tool_call", "tool_result" or "runtime"."""

    at: float
    role: str
    text: str


class Sessions:
    def __init__(self, state: State, locks: Locks, clock: Clock, approvals: Approvals) -> None:
        state.migrate("sessions", SCHEMA)
        self._state = state
        self._locks = locks
        self._clock = clock
        self._approvals = approvals
        self._search = SessionSearch(state)

    @asynccontextmanager
    async def open(self, principal: Principal, name: str) -> AsyncIterator[Session]:
        """Wait for the session's running turn, then hold it. A new name makes a new session."""
        async with self._locks.hold(_lock_name(principal, name)):
            yield Session(self._state, self._clock, principal, name)

    def transcript(self, name: str, principal: Principal = OPERATOR) -> list[TranscriptLine]:
        """Everything said in a session, also what compaction has folded away."""
        sql = "SELECT at, kind, body FROM messages WHERE session = ? ORDER BY seq"
        lines = []
        for at, kind, body in self._state.execute(sql, (self._id(principal, name),)):
            for block in blocks_of(body):
                if block["type"] == "text":
                    lines.append(TranscriptLine(at, _ROLES.get(kind, "assistant"), block["text"]))
                elif block["type"] == "tool_use":
                    call = f"{block['name']} {msgspec.json.encode(block['input']).decode()}"
                    lines.append(TranscriptLine(at, "tool_call", call))
                elif block["type"] == "tool_result":
                    lines.append(TranscriptLine(at, "tool_result", result_text(block)))
        return lines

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
        sql = """SELECT name, created, updated, length FROM sessions
            WHERE principal = ? ORDER BY updated DESC"""
        return [SessionInfo(*row) for row in self._state.execute(sql, (principal.key,))]


def _lock_name(principal: Principal, name: str) -> str:
    return hashlib.sha256(f"{principal.key}\0{name}".encode()).hexdigest()[:32]
