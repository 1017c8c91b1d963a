"""Asking the operator, for the gate and the wallet alike."""

import asyncio
import enum
import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import attrs
import msgspec

from promus_core.errors import PromusError
from promus_core.principals import OPERATOR, Principal, parse_principal

if TYPE_CHECKING:  # a gateway's client reads requests, and has no database
    from promus_core.activity import ActivityLog
    from promus_core.clock import Clock
    from promus_core.state import State

logger = logging.getLogger(__name__)

_SCHEMA = [
    [
        """CREATE TABLE standing_approvals (
            principal TEXT, session TEXT, rule TEXT, summary TEXT NOT NULL,
            PRIMARY KEY (principal, rule, session)
        ) WITHOUT ROWID"""
    ]
]
_EVERY_SESSION = ""


class Effect(enum.Enum):
    """What a tool can do to the world, which decides whether the operator is asked."""

    READ = "read"
    WRITE = "write"
    NETWORK = "network"
    EXEC = "exec"
    SPEND = "spend"


class Decision(enum.Enum):
    """The operator's answer. `SESSION` and `ALWAYS` also cover later calls of the same kind."""

    ONCE = "once"
    SESSION = "session"
    ALWAYS = "always"
    DENY = "deny"


@attrs.frozen(kw_only=True)
class ApprovalRequest:
    """One call that waits for the operator. `summary` and `arguments` hold the model's text."""

    tool: str
    arguments: Mapping[str, Any]
    effect: Effect
    summary: str
    reason: str
    principal: Principal = OPERATOR
    session: str | None = None
    danger: str | None = None
    covers: str | None = None
    """What a `SESSION` or `ALWAYS` answer would allow. If None, any yes counts once."""
    id: str = attrs.field(factory=lambda: os.urandom(8).hex())

    def as_plain(self) -> dict[str, Any]:
        """As JSON holds it, with the principal as its key."""
        fields = {**attrs.asdict(self, recurse=False), "principal": self.principal.key}
        plain: dict[str, Any] = msgspec.to_builtins(fields, enc_hook=str)
        return plain

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        typed = {
            "effect": Effect(plain["effect"]),
            "principal": parse_principal(plain["principal"]),
        }
        return cls(**{**plain, **typed})


Approver: TypeAlias = Callable[[ApprovalRequest], Awaitable[bool | Decision]]

# With its agent, since one agent's tool may ask another agent, whose operator is someone else.
_stand_in: ContextVar["tuple[Approvals, Approver | None] | None"] = ContextVar(
    "promus_approver", default=None
)


class Unasked(PromusError):
    """Raised by an approver that cannot get an answer. The message is the verdict's reason."""


@attrs.frozen
class Verdict:
    allowed: bool
    reason: str
    """Short and free of content: it goes in the activity log, and a no goes to the model."""


@attrs.frozen
class StandingApproval:
    principal: str
    session: str | None
    rule: str
    summary: str


class Approvals:
    """Puts requests to the approver, and keeps the answers that were meant to last."""

    def __init__(
        self,
        state: "State",
        log: "ActivityLog",
        clock: "Clock",
        approver: Approver | None,
        expiry_seconds: float,
    ) -> None:
        state.migrate("approvals", _SCHEMA)
        self._state = state
        self._log = log
        self._clock = clock
        self._approver = approver
        self._expiry_seconds = expiry_seconds

    @property
    def approver(self) -> Approver | None:
        """Whom the running task would ask."""
        owner, approver = _stand_in.get() or (None, None)
        return approver if owner is self else self._approver

    @contextmanager
    def answered_by(self, approver: Approver | None) -> Iterator[None]:
        """Put this task's requests, and those of tasks that it starts, to another approver."""
        token = _stand_in.set((self, approver))
        try:
            yield
        finally:
            _stand_in.reset(token)

    async def ask(
        self, request: ApprovalRequest, *, rule: str | None = None, yes: Decision = Decision.ONCE
    ) -> Verdict:
        """`rule` names what a lasting answer covers, and `yes` is what a plain True means."""
        if rule is not None and self._stands(request, rule):
            return Verdict(True, "approved earlier")
        answer = await self._answer(request, yes)
        if isinstance(answer, Verdict):
            decision, verdict = Decision.DENY, answer
        else:
            decision, verdict = answer, Verdict(True, "approved")
        if rule is not None and decision in (Decision.SESSION, Decision.ALWAYS):
            self._keep(request, rule, decision)
        self._log.record(
            "approval",
            id=request.id,
            tool=request.tool,
            principal=request.principal.key,
            decision=decision.value,
            reason=verdict.reason,
        )
        return verdict

    def standing(self) -> list[StandingApproval]:
        """The answers that still hold."""
        sql = "SELECT principal, nullif(session, ''), rule, summary FROM standing_approvals"
        return [StandingApproval(*row) for row in self._state.execute(sql)]

    def revoke(
        self, principal: Principal, *, session: str | None = None, rule: str | None = None
    ) -> None:
        """Drop a principal's standing approvals: all, those of one session, or one rule."""
        self._state.execute(
            """DELETE FROM standing_approvals
            WHERE principal = ? AND session = coalesce(?, session) AND rule = coalesce(?, rule)""",
            (principal.key, session, rule),
        )

    async def _answer(self, request: ApprovalRequest, yes: Decision) -> Decision | Verdict:
        """The kind of yes, or the verdict for a no."""
        if (approver := self.approver) is None:
            return Verdict(False, "it needs the operator's approval, and nobody is there to ask")
        expired = Verdict(False, "the operator did not answer in time")
        asked_at = self._clock.now()
        try:
            async with asyncio.timeout(self._expiry_seconds) as deadline:
                answer = await approver(request)
        except Unasked as error:
            return Verdict(False, str(error))
        except Exception:
            if deadline.expired():
                return expired
            logger.exception("The approver failed, so %s was refused", request.tool)
            return Verdict(False, "the operator could not be asked")
        # The loop's own clock stops while a laptop sleeps.
        if self._clock.now() - asked_at > self._expiry_seconds:
            return expired
        if answer is True:
            return yes
        if isinstance(answer, Decision) and answer is not Decision.DENY:
            return answer
        return Verdict(False, "the operator said no")

    def _stands(self, request: ApprovalRequest, rule: str) -> bool:
        sql = """SELECT 1 FROM standing_approvals
            WHERE principal = ? AND rule = ? AND session IN (?, ?)"""
        found = (request.principal.key, rule, request.session, _EVERY_SESSION)
        return self._state.value(sql, found) is not None

    def _keep(self, request: ApprovalRequest, rule: str, decision: Decision) -> None:
        session = _EVERY_SESSION if decision is Decision.ALWAYS else request.session
        if session is not None:
            row = (request.principal.key, session, rule, request.covers or request.summary)
            self._state.execute("REPLACE INTO standing_approvals VALUES (?, ?, ?, ?)", row)
