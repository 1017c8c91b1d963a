"""What an agent earned and spent on each day."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal

import attrs

from promus_core.clock import DAY
from promus_core.ledger import Line

__all__ = ["DayTotal", "by_day"]


@attrs.define
class DayTotal:
    day: date
    income_wei: int = 0
    gas_wei: int = 0
    model_usd: Decimal = Decimal(0)


def by_day(
    lines: Iterable[Line], income: Iterable[tuple[float, int]], *, today: int, days: int
) -> list[DayTotal]:
    """Each of the last `days` in UTC, oldest first. `income` holds times with their wei."""
    totals = {
        day: DayTotal(datetime.fromtimestamp(day * DAY, UTC).date())
        for day in range(today - days + 1, today + 1)
    }
    for line in lines:
        if total := totals.get(int(line.at // DAY)):
            total.gas_wei += line.fee_wei
            total.model_usd += line.usd
    for at, wei in income:
        if total := totals.get(min(int(at // DAY), today)):  # a chain's clock may run ahead
            total.income_wei += wei
    return list(totals.values())
