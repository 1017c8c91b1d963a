"""What the agent has spent."""

from decimal import Decimal

import attrs

from promus_core.clock import Clock
from promus_core.principals import Principal
from promus_core.state import State

_NANO = 10**9  # costs are stored as whole billionths of a dollar

_SCHEMA = [
    [
        """CREATE TABLE model_costs (
            day INTEGER, principal TEXT, session TEXT, plugin TEXT, model TEXT,
            tokens INTEGER NOT NULL, nano_usd INTEGER NOT NULL,
            PRIMARY KEY (day, principal, session, plugin, model)
        ) WITHOUT ROWID"""
    ]
]


@attrs.frozen
class ModelSpending:
    tokens: int
    usd: Decimal
    unattended_usd: Decimal


class Ledger:
    def __init__(self, state: State, clock: Clock) -> None:
        state.migrate("ledger", _SCHEMA)
        self._state = state
        self._clock = clock

    def add_model_cost(
        self,
        principal: Principal,
        session: str,
        *,
        plugin: str | None,
        model: str,
        tokens: int,
        usd: Decimal,
    ) -> None:
        """`plugin` is the one whose listener began the turn, which makes the turn unattended."""
        whose = (self._clock.today(), principal.key, session, plugin or "", model)
        self._state.execute(
            """INSERT INTO model_costs VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET tokens = tokens + excluded.tokens, nano_usd = nano_usd + excluded.nano_usd""",
            (*whose, tokens, int(usd * _NANO)),
        )

    def model_spending_today(self, principal: Principal | None = None) -> ModelSpending:
        """One principal's spending since midnight UTC, or the whole agent's."""
        sql = """SELECT total(tokens), total(nano_usd), total(nano_usd * (plugin != ''))
            FROM model_costs WHERE day = ?"""
        if principal is None:
            rows = self._state.execute(sql, (self._clock.today(),))
        else:
            rows = self._state.execute(
                f"{sql} AND principal = ?", (self._clock.today(), principal.key)
            )
        tokens, usd, unattended = map(int, rows[0])
        return ModelSpending(tokens, Decimal(usd) / _NANO, Decimal(unattended) / _NANO)

    def describe_call(self, call: str) -> str | None:
        """What is on record about the payments of one stored tool call."""
        return None
