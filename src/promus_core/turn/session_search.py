"""Full-text search of sessions. Messages are indexed when first searched, not as a turn runs."""

import hashlib

import attrs

from promus_core.memory import TOKENIZER, full_text_query, searchable, snippet
from promus_core.principals import Principal
from promus_core.state import State
from promus_core.turn.messages import Kind, text_of

_SCHEMA = [
    [f"""CREATE VIRTUAL TABLE session_text USING fts5(owner, text, tokenize = "{TOKENIZER}")"""]
]
_SPOKEN = ", ".join(str(int(kind)) for kind in (Kind.PROMPT, Kind.CALLS, Kind.PAUSED, Kind.ANSWER))
_MAX_HITS = 100


@attrs.frozen
class SessionHit:
    session: str
    at: float
    role: str
    snippet: str


class SessionSearch:
    def __init__(self, state: State) -> None:
        state.migrate("session_search", _SCHEMA)
        self._state = state

    def find(self, query: str, principal: Principal, limit: int) -> list[SessionHit]:
        self._catch_up(principal)
        match = f"owner: {_owner(principal)} AND text: ({full_text_query(query)})"
        rows = self._state.execute(
            """SELECT name, at, kind, body FROM (
                SELECT rowid, bm25(session_text, 0, 1) AS score FROM session_text(?)
                ORDER BY score LIMIT ?
            ) AS hits
            JOIN messages ON messages.id = hits.rowid JOIN sessions ON sessions.id = session
            WHERE principal = ? ORDER BY score""",
            (match, max(0, min(limit, _MAX_HITS)), principal.key),
        )
        return [
            SessionHit(
                name,
                at,
                "user" if kind == Kind.PROMPT else "assistant",
                snippet(text_of(body), query),
            )
            for name, at, kind, body in rows
        ]

    def remove(self, principal: Principal, name: str) -> None:
        self._state.execute(
            """DELETE FROM session_text WHERE rowid IN (
                SELECT messages.id FROM messages JOIN sessions ON sessions.id = session
                WHERE principal = ? AND name = ?
            )""",
            (principal.key, name),
        )

    def purge(self) -> None:
        """Rewrite the index and flush the log, since both keep the words of deleted rows."""
        self._state.execute("INSERT INTO session_text (session_text) VALUES ('optimize')")
        self._state.scrub()

    def _catch_up(self, principal: Principal) -> None:
        behind = "SELECT id FROM sessions WHERE principal = ? AND indexed < length"
        for (session,) in self._state.execute(behind, (principal.key,)):
            with self._state.transaction():  # one a session, so that other turns can write between
                rows = self._state.execute(
                    f"""SELECT messages.id, body
                    FROM messages JOIN sessions ON sessions.id = session
                    WHERE session = ? AND seq >= indexed AND kind IN ({_SPOKEN})""",
                    (session,),
                )
                self._state.execute_many(
                    "INSERT INTO session_text (rowid, owner, text) VALUES (?, ?, ?)",
                    [(row, _owner(principal), searchable(text_of(body))) for row, body in rows],
                )
                self._state.execute("UPDATE sessions SET indexed = length WHERE id = ?", (session,))


def _owner(principal: Principal) -> str:
    """One token for each principal, in digits, which the stemmer leaves alone."""
    return str(int.from_bytes(hashlib.sha256(principal.key.encode()).digest()[:12]))
