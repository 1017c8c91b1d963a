"""The ledger and the queue's seen keys, as the rows of a checkpoint's logs.

Taking a row in twice, or after a later one, changes nothing. So logs are only ever appended to.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar

import attrs
import msgspec
from msgspec.json import Decoder

from promus_core.clock import DAY
from promus_core.ledger import Ledger, Record
from promus_core.principals import OPERATOR
from promus_core.state import State

T = TypeVar("T")

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_ModelCost = tuple[_Count, str, str, str, str, _Count, _Count]
_CostKey = tuple[int, str, str, str, str]
_DIGEST = re.compile(r"#[0-9a-f]{16}")
_LAST_DAY = 99_999


class _Page(msgspec.Struct):
    day: int
    transactions: list[Record]
    model_costs: list[_ModelCost]
    unknown_spending: bool = False


def ledger_rows(ledger: Ledger, day: int) -> dict[bytes, Record | None]:
    """Each row with its transaction, or with None if it is a model's cost."""
    page = _read_page(ledger, day)
    records = sorted(page.transactions, key=lambda record: record.at)
    rows: dict[bytes, Record | None] = {_as_row(each): each for each in records}
    costs = _by_published_key(page.model_costs).items()
    return rows | {msgspec.json.encode((*key, *sums)): None for key, sums in costs}


def take_in_ledger_rows(ledger: Ledger, day: int, rows: list[bytes]) -> None:
    """A bad row is passed over. Its nonce then lacks a record, which closes the allowances."""
    records = [each for each in _decoded(rows, Decoder(Record)) if _is_plausible(each)]
    # What this host holds under a session's real name must not come back under its digest too.
    ours = _read_page(ledger, day).model_costs
    named = _by_published_key(each for each in ours if _published(each[1], each[2]) != each[2])
    costs: list[_ModelCost] = []
    for cost in _decoded(rows, Decoder(_ModelCost)):
        tokens, usd = named.get(cost[:5], (0, 0))
        if cost[5] > tokens or cost[6] > usd:
            costs.append((*cost[:5], max(cost[5] - tokens, 0), max(cost[6] - usd, 0)))
    ledger.import_day(msgspec.json.encode(_Page(day, records, costs)))


def seen_rows(state: State, first_day: int) -> dict[int, list[bytes]]:
    by_day = defaultdict(list)
    sql = "SELECT listener, key, at FROM event_keys WHERE at >= ? ORDER BY at"
    for listener, key, at in state.execute(sql, (first_day * DAY,)):
        by_day[int(at // DAY)].append(msgspec.json.encode([listener, key, at]))
    return by_day


def take_in_seen_rows(state: State, rows: Iterable[bytes]) -> None:
    keys = _decoded(rows, Decoder(tuple[str, str, float]))
    state.execute_many("INSERT OR IGNORE INTO event_keys VALUES (?, ?, ?)", keys)


def _as_row(record: Record) -> bytes:
    """In one order, so that every host writes a record alike."""
    session = record.session and _published(record.principal, record.session)
    return msgspec.json.encode(attrs.evolve(record, session=session), order="sorted")


def _published(principal: str, session: str) -> str:
    """A guest or peer may have chosen the session's name, so only its digest leaves the host."""
    if principal == OPERATOR.key or _DIGEST.fullmatch(session):
        return session
    return f"#{hashlib.sha256(f'{principal} {session}'.encode()).hexdigest()[:16]}"


def _by_published_key(costs: Iterable[_ModelCost]) -> dict[_CostKey, tuple[int, int]]:
    sums: dict[_CostKey, tuple[int, int]] = {}
    for day, principal, session, plugin, model, tokens, usd in costs:
        key = (day, principal, _published(principal, session), plugin, model)
        before = sums.get(key, (0, 0))
        sums[key] = before[0] + tokens, before[1] + usd
    return sums


def _read_page(ledger: Ledger, day: int) -> _Page:
    return msgspec.json.decode(ledger.export_day(day), type=_Page)


def _is_plausible(record: Record) -> bool:
    """A negative amount would add to what an allowance has left."""
    sums = (record.amount, record.fee, record.approved_fee or 0)
    in_time = 0 <= record.at < _LAST_DAY * DAY and 0 <= record.fee_day <= _LAST_DAY
    in_range = 0 <= (record.nonce or 0) < 2**53 and 0 <= record.decimals <= 255
    return in_time and in_range and all(0 <= each < 2**256 for each in sums)


def _decoded(rows: Iterable[bytes], decoder: "Decoder[T]") -> Iterator[T]:
    for row in rows:
        with suppress(ValueError, RecursionError):
            yield decoder.decode(row)
