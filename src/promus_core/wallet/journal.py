"""Every transaction that a key has signed, on disk before any node sees it."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, Protocol

import attrs
import msgspec

from promus_core.chain import Call, Receipt
from promus_core.clock import Clock
from promus_core.state import Database
from promus_core.wallet.terms import Terms

_SCHEMA = [
    [
        """CREATE TABLE journal (
            id INTEGER PRIMARY KEY AUTOINCREMENT, account TEXT NOT NULL, intent TEXT NOT NULL,
            nonce INTEGER NOT NULL, recipient TEXT NOT NULL, data BLOB NOT NULL,
            value TEXT NOT NULL, status TEXT NOT NULL, attempts BLOB NOT NULL, receipt BLOB,
            changed_at REAL NOT NULL, nonce_taken_at REAL, UNIQUE (account, intent)
        )""",
        "CREATE INDEX journal_by_age ON journal (account, id)",
        "CREATE INDEX journal_unfinished ON journal (account, nonce) WHERE status = 'pending'",
    ],
    ["CREATE INDEX journal_by_nonce ON journal (account, nonce)"],
]
_SELECT = """SELECT id, intent, nonce, recipient, data, value, status, attempts, receipt,
    changed_at, nonce_taken_at FROM journal"""


class Status(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    REVERTED = "reverted"
    SUPERSEDED = "superseded"


@attrs.frozen
class Attempt:
    """One signing. An entry's attempts share its nonce, so at most one of them is ever mined."""

    hash: str
    signed: bytes = attrs.field(repr=False)
    terms: Terms


@attrs.frozen
class Entry:
    id: int
    intent: str
    nonce: int
    call: Call
    status: Status
    attempts: tuple[Attempt, ...]
    """The newest comes first."""
    receipt: Receipt | None
    changed_at: float
    nonce_taken_at: float | None
    """When the nonce was first seen to be used, with no sign of by what."""

    @property
    def hash(self) -> str:
        return self.receipt.hash if self.receipt else self.attempts[0].hash

    @property
    def fee(self) -> int:
        """What it has cost, or while it is pending the most that it can."""
        if self.status is Status.PENDING:
            return self.attempts[0].terms.most
        return self.receipt.fee if self.receipt else 0


class Bookkeeper(Protocol):
    """Hears of each change inside the commit that makes it, and has a say in what is sent again."""

    def changed(self, entry: Entry) -> None: ...

    def withdrawn(self, entry: Entry) -> None: ...

    def is_held_back(self, entry: Entry) -> bool: ...

    def may_reprice(self, entry: Entry, terms: Terms) -> bool: ...


class Journal:
    """One address's entries on one chain.

    What a node could act on is committed durably. What can be learnt again from the chain is not.
    """

    def __init__(
        self,
        database: Database,
        chain_id: int,
        address: str,
        clock: Clock,
        books: Bookkeeper | None,
    ) -> None:
        database.migrate("journal", _SCHEMA)
        self._database = database
        self._account = f"{chain_id}:{address}"
        self._clock = clock
        self._books = books

    def find(self, intent: str) -> Entry | None:
        return next(iter(self._select("AND intent = ?", intent)), None)

    def current(self, entry: Entry) -> Entry:
        return self._select("AND id = ?", entry.id)[0]

    def newest(self) -> Entry | None:
        return next(iter(self._select("ORDER BY id DESC LIMIT 1")), None)

    def unfinished(self) -> list[Entry]:
        # Left to choose, SQLite walks the whole history in order of nonce.
        rest = "AND status = 'pending' ORDER BY nonce, id DESC"
        return self._select(rest, hint="INDEXED BY journal_unfinished")

    def between(self, first_nonce: int, end_nonce: int) -> list[Entry]:
        return self._select("AND nonce >= ? AND nonce < ?", first_nonce, end_nonce)

    def add(
        self,
        intent: str,
        nonce: int,
        call: Call,
        attempt: Attempt,
        also: Callable[[Entry], None] | None,
    ) -> Entry:
        """`also` writes in the same commit."""
        now = self._clock.now()
        row = (self._account, intent, nonce, call.to, call.data, str(call.value))
        with self._database.transaction(durable=True):
            number = self._database.value(
                """INSERT INTO journal (
                    account, intent, nonce, recipient, data, value, status, attempts, changed_at
                ) VALUES (?, ?, ?, ?, ?, ?, 'pending', ?, ?) RETURNING id""",
                (*row, msgspec.json.encode([attempt]), now),
            )
            entry = Entry(number, intent, nonce, call, Status.PENDING, (attempt,), None, now, None)
            if also:
                also(entry)
        return entry

    def add_attempt(self, entry: Entry, attempt: Attempt) -> Entry:
        with self._database.transaction(durable=True):
            return self._update(entry, attempts=msgspec.json.encode([attempt, *entry.attempts]))

    def withdraw(self, entry: Entry) -> None:
        """Free the intent and the nonce of a transaction that no node has taken."""
        with self._database.transaction(durable=True):
            self._database.execute("DELETE FROM journal WHERE id = ?", (entry.id,))
            if self._books:
                self._books.withdrawn(entry)

    def settle(self, entry: Entry, receipt: Receipt) -> Entry:
        status = Status.CONFIRMED if receipt.succeeded else Status.REVERTED
        return self._update(entry, status=status.value, receipt=msgspec.json.encode(receipt))

    def supersede(self, entry: Entry) -> Entry:
        return self._update(entry, status=Status.SUPERSEDED.value)

    def note_nonce_taken(self, entry: Entry) -> Entry:
        return self._update(entry, nonce_taken_at=entry.nonce_taken_at or self._clock.now())

    def _update(self, entry: Entry, **columns: object) -> Entry:
        changes = "".join(f"{column} = ?, " for column in columns)
        with self._database.transaction():
            self._database.execute(
                f"UPDATE journal SET {changes}changed_at = ? WHERE id = ? AND receipt IS NULL",
                (*columns.values(), self._clock.now(), entry.id),
            )
            entry = self.current(entry)
            if self._books:
                self._books.changed(entry)
        return entry

    def _select(self, rest: str, *values: object, hint: str = "") -> list[Entry]:
        sql = f"{_SELECT} {hint} WHERE account = ? {rest}"
        rows = self._database.execute(sql, (self._account, *values))
        return [_entry(row) for row in rows]


def _entry(row: Any) -> Entry:
    number, intent, nonce, to, data, value, status, attempts, receipt, *times = row
    return Entry(
        number,
        intent,
        nonce,
        Call(to, data, int(value)),
        Status(status),
        msgspec.json.decode(attempts, type=tuple[Attempt, ...]),
        receipt and msgspec.json.decode(receipt, type=Receipt),
        *times,
    )
