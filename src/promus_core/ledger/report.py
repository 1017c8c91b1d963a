"""The ledger as people read it: lines, totals and CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Context, Decimal
from typing import Literal, Self

import attrs

from promus_core.amounts import format_amount
from promus_core.clock import DAY
from promus_core.ledger.models import NANO, ModelCost
from promus_core.ledger.transactions import Kind, Record

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_EXACT = Context(prec=100)


@attrs.frozen(kw_only=True)
class Line:
    """One transaction, or a day's cost of one model in one session. `amount` is in whole units."""

    at: float
    kind: str
    status: str | None = None
    summary: str
    principal: str
    session: str | None
    plugin: str | None
    payee: str | None = None
    asset: str | None = None
    amount: str | None = None
    fee_wei: int = 0
    usd: Decimal = Decimal(0)
    tokens: int = 0
    allowed_by: str | None = None
    tx: str | None = None
    intent: str | None = None

    @classmethod
    def of_record(cls, record: Record) -> Self:
        unasked = "allowance" if record.allowance else "gas cap"
        return cls(
            at=record.at,
            kind=record.kind.value,
            status=record.outcome.value,
            summary=record.summary,
            principal=record.principal,
            session=record.session,
            plugin=record.plugin,
            payee=record.payee,
            asset=record.asset if record.amount else None,
            amount=format_amount(record.amount, record.decimals) if record.amount else None,
            fee_wei=record.fee,
            allowed_by=unasked if record.approved_fee is None else "operator",
            tx=record.tx,
            intent=record.intent,
        )

    @classmethod
    def of_cost(cls, cost: ModelCost) -> Self:
        return cls(
            at=cost.day * DAY,
            kind="model",
            summary=cost.model,
            principal=cost.principal,
            session=cost.session,
            plugin=cost.plugin or None,
            usd=Decimal(cost.nano_usd) / NANO,
            tokens=cost.tokens,
        )


@attrs.frozen
class Total:
    name: str | None
    paid: dict[str, str]
    """Whole units by asset, confirmed or pending. A token approval is not yet a payment."""
    fee_wei: int
    usd: Decimal


def totals(lines: Iterable[Line], by: Literal["session", "principal", "plugin"]) -> list[Total]:
    groups: dict[str | None, list[Line]] = {}
    for line in lines:
        groups.setdefault(getattr(line, by), []).append(line)
    return [
        Total(
            name,
            _paid(group),
            sum(line.fee_wei for line in group),
            sum((line.usd for line in group), Decimal(0)),
        )
        for name, group in groups.items()
    ]


def to_csv(lines: Iterable[Line]) -> str:
    """Times are UTC. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)  # or a semicolon could open a new cell
    writer.writerow(field.name for field in attrs.fields(Line))
    for line in lines:
        at = datetime.fromtimestamp(line.at, UTC).isoformat(timespec="seconds")
        writer.writerow([at, *map(_cell, attrs.astuple(line)[1:])])
    return text.getvalue()


def _paid(lines: Sequence[Line]) -> dict[str, str]:
    sums: dict[str, Decimal] = {}
    for line in lines:
        has_moved = line.status in ("confirmed", "pending") and line.kind != Kind.TOKEN_APPROVAL
        if line.asset and line.amount and has_moved:
            sums[line.asset] = _EXACT.add(sums.get(line.asset, 0), Decimal(line.amount))
    return {asset: f"{_EXACT.normalize(total):f}" for asset, total in sums.items()}


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
