"""What the models have cost, summed for each day, principal, session, plugin and model."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import attrs

from promus_core.state import State

NANO = 10**9  # costs are stored as whole billionths of a dollar

_SCHEMA = [
    [
        """CREATE TABLE model_costs (
            day INTEGER, principal TEXT, session TEXT, plugin TEXT, model TEXT,
            tokens INTEGER NOT NULL, nano_usd INTEGER NOT NULL,
            PRIMARY KEY (day, principal, session, plugin, model)
        ) WITHOUT ROWID"""
    ]
]
_UPSERT = "INSERT INTO model_costs VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"


@attrs.frozen
class ModelSpending:
    tokens: int
    usd: Decimal
    unattended_usd: Decimal


class ModelCost(NamedTuple):
    day: int
    principal: str
    session: str
    plugin: str
    model: str
    tokens: int
    nano_usd: int


class ModelCosts:
    def __init__(self, state: State) -> None:
        state.migrate("ledger", _SCHEMA)
        self._state = state

    def add(self, cost: ModelCost) -> None:
        self._state.execute(
            f"{_UPSERT} tokens = tokens + excluded.tokens, nano_usd = nano_usd + excluded.nano_usd",
            cost,
        )

    def merge(self, costs: Iterable[ModelCost]) -> None:
        """Sums only grow, so of two copies the greater is the later."""
        self._state.execute_many(
            f"""{_UPSERT} tokens = max(tokens, excluded.tokens),
            nano_usd = max(nano_usd, excluded.nano_usd)""",
            costs,
        )

    def spending(self, day: int, principal: str | None) -> ModelSpending:
        sql = """SELECT total(tokens), total(nano_usd), total(nano_usd * (plugin != ''))
            FROM model_costs WHERE day = ?"""
        if principal is None:
            rows = self._state.execute(sql, (day,))
        else:
            rows = self._state.execute(f"{sql} AND principal = ?", (day, principal))
        tokens, usd, unattended = map(int, rows[0])
        return ModelSpending(tokens, Decimal(usd) / NANO, Decimal(unattended) / NANO)

    def between(self, first_day: int, last_day: int) -> list[ModelCost]:
        sql = "SELECT * FROM model_costs WHERE day BETWEEN ? AND ?"
        return [ModelCost(*row) for row in self._state.execute(sql, (first_day, last_day))]

    def days(self) -> set[int]:
        return {day for (day,) in self._state.execute("SELECT DISTINCT day FROM model_costs")}
