"""Where requests for approval wait, so that the operator can answer from anywhere."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import attrs
import msgspec

from promus_core.approvals import ApprovalRequest, Decision, Unasked
from promus_core.clock import DAY, Clock
from promus_core.config import Config
from promus_core.locks import Locks
from promus_core.presence import is_held
from promus_core.principals import Principal
from promus_core.state import State

Outcome: TypeAlias = Literal["approved", "denied", "expired", "withdrawn"]
"""A request is withdrawn when its turn is stopped or its process dies."""

_POLL_SECONDS = 0.05  # for an answer from another process
_YES = "yes"

_SCHEMA = [
    [
        """CREATE TABLE desk (
            id TEXT PRIMARY KEY, principal TEXT NOT NULL, request BLOB, attended INTEGER NOT NULL,
            asked REAL NOT NULL, expires REAL NOT NULL, answer TEXT, outcome TEXT
        )""",
        "CREATE INDEX desk_open ON desk (asked) WHERE outcome IS NULL",
    ]
]


@attrs.frozen
class PendingApproval:
    request: ApprovalRequest
    asked: float
    expires: float
    attended: bool
    """It is also on the screen of whoever began the turn."""

    @property
    def id(self) -> str:
        """Sixteen hex digits that name this one call, and never another."""
        return self.request.id

    def as_plain(self) -> dict[str, Any]:
        return {**self.request.as_plain(), "asked": self.asked, "expires": self.expires}


class ApprovalDesk:
    """Whoever can call `settle` speaks for the operator, so check who is asking first."""

    def __init__(self, config: Config, state: State, locks: Locks, clock: Clock) -> None:
        state.migrate("desk", _SCHEMA)
        self._config = config
        self._state = state
        self._locks = locks
        self._clock = clock
        self._wakers: dict[str, Callable[[], object]] = {}
        self._leaving = False
        self.on_change: Callable[[], object] = lambda: None

    async def wait(
        self, request: ApprovalRequest, show: Callable[[ApprovalRequest], object] | None = None
    ) -> bool | Decision:
        """An approver. `show` puts the request on a screen, once it can be settled."""
        loop, settled = asyncio.get_running_loop(), asyncio.Event()
        async with self._locks.hold(self._lock(request.id).name):
            self._wakers[request.id] = lambda: loop.call_soon_threadsafe(settled.set)
            try:
                expires = self._post(request, attended=show is not None)
                if show is not None:
                    show(request)
                while (answer := self._answer(request.id)) is None:
                    if self._clock.now() >= expires:
                        raise Unasked("the operator did not answer in time")
                    if self._leaving:
                        raise Unasked("the agent had to restart before the operator answered")
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            await settled.wait()
            finally:
                del self._wakers[request.id]
                self._close(request.id)
        return True if answer == _YES else Decision(answer)

    def pending(self) -> list[PendingApproval]:
        """The requests that an answer can still reach, the oldest first."""
        sql = """SELECT id, request, asked, expires, attended FROM desk
            WHERE outcome IS NULL ORDER BY asked"""
        found = []
        for key, encoded, asked, expires, attended in self._state.execute(sql):
            if self._clock.now() >= expires or not is_held(self._lock(key)):
                self._close(key)
                continue
            request = ApprovalRequest.from_plain(msgspec.json.decode(encoded))
            found.append(PendingApproval(request, asked, expires, bool(attended)))
        return found

    def settle(self, request_id: str, answer: bool | Decision) -> bool:
        """Answer that one request. False if it has ended, by another answer or otherwise."""
        if request_id not in [waiting.id for waiting in self.pending()]:
            return False
        decision = answer if isinstance(answer, Decision) else Decision.DENY
        word = _YES if answer is True else decision.value
        settled = self._state.value(
            """UPDATE desk SET answer = ?, outcome = ?, request = NULL
            WHERE id = ? AND outcome IS NULL RETURNING 1""",
            (word, "denied" if word == Decision.DENY.value else "approved", request_id),
        )
        if wake := self._wakers.get(request_id):
            wake()
        return bool(settled)

    def outcome(self, request_id: str) -> Outcome | None:
        """How a request of the last day ended. None while it waits, and for an unknown id."""
        sql = "SELECT outcome FROM desk WHERE id = ?"
        outcome: Outcome | None = self._state.value(sql, (request_id,))
        return outcome

    def withdraw_all(self) -> None:
        """This process is stopping, so its requests wait no longer."""
        self._leaving = True

    def forget(self, principal: Principal) -> None:
        self._state.execute("DELETE FROM desk WHERE principal = ?", (principal.key,))

    def _post(self, request: ApprovalRequest, *, attended: bool) -> float:
        now = self._clock.now()
        expires = now + self._config.approvals.expiry_seconds
        encoded = msgspec.json.encode(request.as_plain())
        with self._state.transaction():
            self._state.execute("DELETE FROM desk WHERE expires < ?", (now - DAY,))
            self._state.execute(
                "INSERT INTO desk VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)",
                (request.id, request.principal.key, encoded, attended, now, expires),
            )
        self.on_change()
        return expires

    def _answer(self, request_id: str) -> str | None:
        answer: str | None = self._state.value(
            "SELECT answer FROM desk WHERE id = ?", (request_id,)
        )
        return answer

    def _close(self, request_id: str) -> None:
        # The asker's own deadline starts a moment before the desk's.
        self._state.execute(
            """UPDATE desk SET request = NULL,
                outcome = CASE WHEN expires - 1 < ? THEN 'expired' ELSE 'withdrawn' END
            WHERE id = ? AND outcome IS NULL""",
            (self._clock.now(), request_id),
        )
        self.on_change()

    def _lock(self, request_id: str) -> Path:
        return self._config.folder.locks / f"approval-{request_id}"
