"""The ledger and the queue's seen keys, as the rows of a checkpoint's logs.

Taking a row in twice, or after a later one, changes nothing. So logs are only ever appended to.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar

import msgspec
from msgspec.json import Decoder

from promus_core.clock import DAY
from promus_core.ledger import Ledger, Record
from promus_core.state import State

T = TypeVar("T")

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_ModelCost = tuple[_Count, str, str, str, str, _Count, _Count]
_LAST_DAY = 99_999


class _Page(msgspec.Struct):
    day: int
    transactions: list[Record]
    model_costs: list[_ModelCost]
    unknown_spending: bool = False


def ledger_rows(ledger: Ledger, day: int) -> dict[bytes, Record | None]:
    """Each row with its transaction, or with None if it is a model's cost."""
    page = msgspec.json.decode(ledger.export_day(day), type=_Page)
    records = sorted(page.transactions, key=lambda record: record.at)
    rows: dict[bytes, Record | None] = {_as_row(each): each for each in records}
    return rows | {msgspec.json.encode(cost): None for cost in page.model_costs}


def take_in_ledger_rows(ledger: Ledger, day: int, rows: list[bytes]) -> None:
    """A bad row is passed over. Its nonce then lacks a record, which closes the allowances."""
    records = [each for each in _decoded(rows, Decoder(Record)) if _is_plausible(each)]
    costs: list[_ModelCost] = list(_decoded(rows, Decoder(_ModelCost)))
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
    return msgspec.json.encode(record, order="sorted")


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
