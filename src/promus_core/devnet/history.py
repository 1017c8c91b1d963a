"""The chain in SQLite: state tries, blocks, and an index of receipts and logs.

Rows are only ever added, a block at a time, so readers need no lock.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import msgspec
from eth.db.backends.base import BaseDB

from promus_core.state import Database

_SCHEMA = [
    [
        "CREATE TABLE nodes (key BLOB PRIMARY KEY, value BLOB NOT NULL)",
        """CREATE TABLE blocks (
            number INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, state_root BLOB NOT NULL,
            timestamp INTEGER NOT NULL, clock_ahead INTEGER NOT NULL, block BLOB NOT NULL,
            transaction_hash BLOB UNIQUE, signed BLOB, receipt BLOB
        )""",
        """CREATE TABLE logs (
            block INTEGER, position INTEGER, address TEXT NOT NULL,
            topic0 TEXT, topic1 TEXT, topic2 TEXT, topic3 TEXT, log BLOB NOT NULL,
            PRIMARY KEY (block, position)
        )""",
        "CREATE INDEX logs_by_source ON logs (address, topic0, block)",
    ]
]
_HEADS = "SELECT number, hash, state_root, timestamp, clock_ahead FROM blocks"

Json = dict[str, Any]


@attrs.frozen
class Head:
    """What it takes to run code at a block, or to build on it."""

    number: int
    hash: bytes
    state_root: bytes
    timestamp: int
    clock_ahead: int
    """Seconds by which the chain has been advanced."""


class Nodes(BaseDB):
    """py-evm's key-value store."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __getitem__(self, key: bytes) -> bytes:
        value: bytes | None = self._database.value("SELECT value FROM nodes WHERE key = ?", (key,))
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._database.execute("REPLACE INTO nodes VALUES (?, ?)", (key, value))

    def __delitem__(self, key: bytes) -> None:
        """Keep it: an earlier block's state may need it."""


class History(Database):
    """A block holds at most one transaction, so both share a row, as the RPC's JSON."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.migrate("devnet", _SCHEMA)

    def is_empty(self) -> bool:
        return not self.execute("SELECT 1 FROM blocks LIMIT 1")

    def latest(self) -> Head:
        return Head(*self.execute(f"{_HEADS} ORDER BY number DESC LIMIT 1")[0])

    def head(self, block: int | bytes) -> Head | None:
        """The block with this number or hash."""
        column = "number" if isinstance(block, int) else "hash"
        rows = self.execute(f"{_HEADS} WHERE {column} = ?", (block,))
        return Head(*rows[0]) if rows else None

    def hashes_before(self, number: int) -> Iterator[bytes]:
        sql = "SELECT hash FROM blocks WHERE number < ? ORDER BY number DESC LIMIT 256"
        for (block_hash,) in self.execute(sql, (number,)):
            yield block_hash

    def block(self, number: int) -> Json:
        block: Json = self._json("SELECT block FROM blocks WHERE number = ?", number)
        return block

    def signed(self, transaction: bytes) -> Any:
        return self._json("SELECT signed FROM blocks WHERE transaction_hash = ?", transaction)

    def receipt(self, transaction: bytes) -> Any:
        return self._json("SELECT receipt FROM blocks WHERE transaction_hash = ?", transaction)

    def logs(
        self, first: int, last: int, addresses: Sequence[str], topics: Sequence[Sequence[str]]
    ) -> list[Json]:
        """Each list offers alternatives, in lower case. An empty one matches any value."""
        conditions, values = ["block BETWEEN ? AND ?"], list[object]((first, last))
        columns = ("address", "topic0", "topic1", "topic2", "topic3")
        for column, choices in zip(columns, [addresses, *topics], strict=False):
            marks = ", ".join("?" * len(choices))
            conditions.append(f"{column} IN ({marks})" if choices else f"{column} IS NOT NULL")
            values += choices
        sql = f"SELECT log FROM logs WHERE {' AND '.join(conditions)} ORDER BY block, position"
        return [msgspec.json.decode(log) for (log,) in self.execute(sql, values)]

    def append(self, head: Head, block: Json, mined: tuple[bytes, Json, Json] | None) -> None:
        """Add a block, with its transaction's hash, fields and receipt if it has one."""
        encode = msgspec.json.encode
        extra = (mined[0], encode(mined[1]), encode(mined[2])) if mined else (None, None, None)
        row = (*attrs.astuple(head), encode(block), *extra)
        self.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        for position, log in enumerate(mined[2]["logs"] if mined else ()):
            topics = [*log["topics"], None, None, None, None][:4]
            row = (head.number, position, log["address"], *topics, encode(log))
            self.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _json(self, sql: str, key: object) -> Any:
        value = self.value(sql, (key,))
        return None if value is None else msgspec.json.decode(value)
