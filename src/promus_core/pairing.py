"""Who may reach the agent by each channel. A stranger gets a code for the operator to approve."""

import secrets
from typing import Literal, TypeAlias

import attrs

from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.errors import ConfigError, LimitError
from promus_core.principals import OPERATOR, Guest, Principal
from promus_core.state import State

Role: TypeAlias = Literal["operator", "guest"]

CODE_SECONDS = 900
MAX_WAITING = 10
"""Codes at a time, for each channel."""
MAX_WRONG_CODES = 5
"""Within `CODE_SECONDS`. After that, no code is accepted until the oldest has aged out."""

_REMINDER_SECONDS = 60
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # no two look alike
_CODE_LENGTH = 8
_LABEL_LENGTH = 64

_SCHEMA = [
    [
        """CREATE TABLE pairing_requests (
            code TEXT PRIMARY KEY, channel TEXT NOT NULL, identity TEXT NOT NULL,
            label TEXT NOT NULL, expires REAL NOT NULL, told REAL NOT NULL,
            UNIQUE (channel, identity)
        )""",
        """CREATE TABLE paired (
            channel TEXT, identity TEXT, label TEXT NOT NULL, role TEXT NOT NULL,
            since REAL NOT NULL, PRIMARY KEY (channel, identity)
        )""",
    ]
]


@attrs.frozen
class PairingRequest:
    """`label` is what the stranger calls themselves, and proves nothing."""

    code: str
    channel: str
    identity: str
    label: str
    expires: float

    @property
    def name(self) -> str:
        return f"{self.channel}:{self.identity}"


@attrs.frozen
class Paired:
    channel: str
    identity: str
    label: str
    role: Role
    since: float

    @property
    def name(self) -> str:
        return f"{self.channel}:{self.identity}"

    @property
    def principal(self) -> Principal:
        return OPERATOR if self.role == "operator" else Guest(self.name)


class Pairing:
    """An `identity` is what the channel itself vouches for, such as a Telegram user's number."""

    def __init__(self, state: State, log: ActivityLog, clock: Clock) -> None:
        state.migrate("pairing", _SCHEMA)
        self._state = state
        self._log = log
        self._clock = clock

    def principal(self, channel: str, identity: str) -> Principal | None:
        """Who this is, or None for a stranger. Ask for each message: a revocation holds at once."""
        sql = "SELECT * FROM paired WHERE channel = ? AND identity = ?"
        rows = self._state.execute(sql, (channel, identity))
        return Paired(*rows[0]).principal if rows else None

    def request(self, channel: str, identity: str, label: str = "") -> PairingRequest | None:
        """The code to give a stranger, which stays the same until it expires.

        None means say nothing: they were told within the last minute, or too many are waiting.
        """
        _check_name(channel, identity)
        now = self._clock.now()
        with self._state.transaction():
            self._state.execute("DELETE FROM pairing_requests WHERE expires <= ?", (now,))
            waiting = self.waiting(channel)
            for known in waiting:
                if known.identity == identity:
                    sql = """UPDATE pairing_requests SET told = ?
                        WHERE code = ? AND told <= ? RETURNING 1"""
                    due = self._state.value(sql, (now, known.code, now - _REMINDER_SECONDS))
                    return known if due else None
            if len(waiting) >= MAX_WAITING:
                return None
            code = "".join(secrets.choice(_ALPHABET) for _ in range(_CODE_LENGTH))
            new = PairingRequest(code, channel, identity, _tidy(label), now + CODE_SECONDS)
            sql = "INSERT INTO pairing_requests VALUES (?, ?, ?, ?, ?, ?)"
            self._state.execute(sql, (*attrs.astuple(new), now))
        return new

    def waiting(self, channel: str | None = None) -> list[PairingRequest]:
        rows = self._state.execute(
            """SELECT code, channel, identity, label, expires FROM pairing_requests
            WHERE expires > ? AND channel = coalesce(?, channel) ORDER BY expires""",
            (self._clock.now(), channel),
        )
        return [PairingRequest(*row) for row in rows]

    def find(self, code: str) -> PairingRequest:
        """Whose code this is. It may be typed in any case, and with spaces or hyphens."""
        typed = "".join(filter(str.isalnum, code)).upper()
        guesses, now = self._state.store("pairing"), self._clock.now()
        with guesses.transaction():
            wrong = [at for at in guesses.get("wrong", []) if at > now - CODE_SECONDS]
            if len(wrong) >= MAX_WRONG_CODES:
                minutes = int(wrong[0] + CODE_SECONDS - now) // 60 + 1
                raise LimitError(f"Too many wrong codes. Try again in {minutes} minute(s).")
            for request in self.waiting():
                if request.code == typed:
                    return request
            guesses.set("wrong", [*wrong, now])
        raise ConfigError(
            f"Nobody waits with the code {code!r:.40}: it is mistyped, used or expired. "
            "Have them write to the agent again."
        )

    def approve(self, code: str, role: Role = "guest") -> Paired:
        """Admit whoever was given this code, which is then used up."""
        request = self.find(code)
        return self.admit(request.channel, request.identity, role, request.label)

    def admit(self, channel: str, identity: str, role: Role, label: str = "") -> Paired:
        """Admit someone with no code, or change their role."""
        _check_name(channel, identity)
        if role not in ("operator", "guest"):
            raise ConfigError(f'A role is "operator" or "guest", not {role!r:.40}.')
        paired = Paired(channel, identity, _tidy(label), role, self._clock.now())
        with self._state.transaction(durable=True):
            self._remove(channel, identity)
            self._state.execute("INSERT INTO paired VALUES (?, ?, ?, ?, ?)", attrs.astuple(paired))
        self._log.record("paired", who=paired.name, role=role)
        return paired

    def admitted(self, channel: str | None = None) -> list[Paired]:
        sql = "SELECT * FROM paired WHERE channel = coalesce(?, channel) ORDER BY since"
        return [Paired(*row) for row in self._state.execute(sql, (channel,))]

    def admits(self, principal: Principal) -> bool:
        return any(each.principal == principal for each in self.admitted())

    def revoke(self, channel: str, identity: str) -> bool:
        """Shut someone out, or void their code. False if they had neither."""
        with self._state.transaction(durable=True):
            removed = self._remove(channel, identity)
        if removed:
            self._log.record("revoked", who=f"{channel}:{identity}")
        return removed

    def _remove(self, channel: str, identity: str) -> bool:
        whose = (channel, identity)
        codes = "DELETE FROM pairing_requests WHERE channel = ? AND identity = ? RETURNING 1"
        admission = "DELETE FROM paired WHERE channel = ? AND identity = ? RETURNING 1"
        return bool(self._state.execute(codes, whose) + self._state.execute(admission, whose))


def _check_name(channel: str, identity: str) -> None:
    if not (channel.isidentifier() and isinstance(identity, str) and identity):
        raise ConfigError("A channel is one word, and an identity is text that is not empty.")
    Guest(f"{channel}:{identity}")


def _tidy(label: str) -> str:
    return " ".join("".join(filter(str.isprintable, label[:_LABEL_LENGTH])).split())
