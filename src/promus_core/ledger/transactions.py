"""What the wallet has signed, and the running totals that its limits are checked against."""

from enum import StrEnum

import attrs
import msgspec

from promus_core.clock import DAY
from promus_core.state import State

GAS = "gas"
UNKNOWN_SPENDING = "unknown"
"""A budget that is above zero on a day when another host may have spent without a record."""

_SCHEMA = [
    [
        """CREATE TABLE transactions (
            intent TEXT PRIMARY KEY, day INTEGER NOT NULL, account TEXT NOT NULL, nonce INTEGER,
            call TEXT, twin TEXT, record BLOB NOT NULL
        )""",
        "CREATE INDEX transactions_by_day ON transactions (day)",
        "CREATE INDEX transactions_by_call ON transactions (call) WHERE call IS NOT NULL",
        "CREATE INDEX transactions_by_twin ON transactions (twin) WHERE twin IS NOT NULL",
        # As text, since amounts outgrow SQLite's integers.
        """CREATE TABLE spent (
            budget TEXT, day INTEGER, amount TEXT NOT NULL, PRIMARY KEY (budget, day)
        ) WITHOUT ROWID""",
    ]
]


class Kind(StrEnum):
    PAYMENT = "payment"
    TOKEN_APPROVAL = "token approval"
    ESCROW = "escrow"
    SWAP = "swap"
    CALL = "call"
    SIGNATURE = "signature"
    HOUSEKEEPING = "housekeeping"
    DEADLINE = "deadline"
    SYNC = "sync"
    TAKEOVER = "takeover"


class Outcome(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    REVERTED = "reverted"
    SUPERSEDED = "superseded"
    UNACKNOWLEDGED = "unacknowledged"
    """It was mined, but the token logged no transfer or approval. It still counts as spent."""

    @property
    def is_void(self) -> bool:
        return self in (Outcome.REVERTED, Outcome.SUPERSEDED)


@attrs.frozen(kw_only=True)
class Record:
    """One transaction or signature. `amount` is in the asset's base units, and fees are in wei."""

    intent: str
    at: float
    kind: Kind
    summary: str
    outcome: Outcome
    account: str
    principal: str
    session: str | None = None
    plugin: str | None = None
    call: str | None = None
    nonce: int | None = None
    tx: str | None = None
    payee: str | None = None
    asset: str = "ETH"
    decimals: int = 18
    amount: int = 0
    allowance: str | None = None
    """The allowance that it is counted against."""
    approved_fee: int | None = None
    """Set if the operator approved it. Only a fee above this is counted against the gas cap."""
    fee: int = 0
    """While it is pending, the most that it can cost."""
    fee_day: int = 0

    @property
    def day(self) -> int:
        return int(self.at // DAY)

    @property
    def capped_fee(self) -> int:
        return max(self.fee - (self.approved_fee or 0), 0)


class Transactions:
    """Totals change only with their records, so each record is counted exactly once."""

    def __init__(self, state: State) -> None:
        state.migrate("ledger transactions", _SCHEMA)
        self._state = state

    def find(self, intent: str) -> Record | None:
        return next(iter(self._select("intent = ?", intent)), None)

    def of_call(self, call: str) -> list[Record]:
        return self._select("call = ? ORDER BY rowid", call)

    def between(self, first_day: int, last_day: int) -> list[Record]:
        return self._select("day BETWEEN ? AND ? ORDER BY day, rowid", first_day, last_day)

    def before_nonce(self, account: str, nonce: int) -> list[Record]:
        return self._select("account = ? AND nonce < ?", account, nonce)

    def days(self) -> set[int]:
        sql = "SELECT day FROM transactions UNION SELECT day FROM spent"
        return {day for (day,) in self._state.execute(sql)}

    def put(self, record: Record, *, twin: str | None = None) -> None:
        """Add or replace. A new record's `twin` lasts until its caller has learnt the outcome."""
        keys = (record.intent, record.day, record.account, record.nonce, record.call, twin)
        with self._state.transaction():
            self._recount(self.find(record.intent), record)
            self._state.execute(
                """INSERT INTO transactions VALUES (?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT DO UPDATE SET record = excluded.record""",
                (*keys, msgspec.json.encode(record)),
            )

    def remove(self, intent: str) -> None:
        with self._state.transaction():
            self._recount(self.find(intent), None)
            self._state.execute("DELETE FROM transactions WHERE intent = ?", (intent,))

    def unreported(self, twin: str) -> list[Record]:
        return self._select("twin = ? ORDER BY rowid", twin)

    def mark_reported(self, intent: str) -> None:
        sql = "UPDATE transactions SET twin = NULL WHERE intent = ? AND twin IS NOT NULL"
        self._state.execute(sql, (intent,))

    def spent(self, budget: str, first_day: int, last_day: int = 2**31) -> int:
        sql = "SELECT amount FROM spent WHERE budget = ? AND day BETWEEN ? AND ?"
        rows = self._state.execute(sql, (budget, first_day, last_day))
        return sum(int(amount) for (amount,) in rows)

    def add_spent(self, budget: str, day: int, amount: int) -> None:
        with self._state.transaction():
            total = self.spent(budget, day, day) + amount
            self._state.execute("REPLACE INTO spent VALUES (?, ?, ?)", (budget, day, str(total)))

    def clear_spent(self, budget: str) -> None:
        self._state.execute("DELETE FROM spent WHERE budget = ?", (budget,))

    def _recount(self, old: Record | None, new: Record | None) -> None:
        before, after = _charges(old), _charges(new)
        for key in before.keys() | after.keys():
            if change := after.get(key, 0) - before.get(key, 0):
                self.add_spent(*key, change)

    def _select(self, condition: str, *values: object) -> list[Record]:
        rows = self._state.execute(f"SELECT record FROM transactions WHERE {condition}", values)
        return [msgspec.json.decode(record, type=Record) for (record,) in rows]


def _charges(record: Record | None) -> dict[tuple[str, int], int]:
    if record is None:
        return {}
    charges = {(GAS, record.fee_day): record.capped_fee}
    if record.allowance and not record.outcome.is_void:
        charges[record.allowance, record.day] = record.amount
    return charges
