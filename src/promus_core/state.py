"""SQLite in WAL mode, shared by the threads and processes that use one agent."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from promus_core.errors import StorageError
from promus_core.files import make_private_folder

_BUSY_SECONDS = 30
_CACHE_KIB = 256  # small, because one process may hold a hundred agents

_STORE_SCHEMA = [
    [
        """CREATE TABLE store (
            namespace TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (namespace, key)
        ) WITHOUT ROWID"""
    ]
]


class Database:
    """One connection. Never await inside a transaction: tasks on one thread would share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        try:
            make_private_folder(path.parent)
            self._connection = _connect(path)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Run one statement and return all its rows."""
        with self._lock:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.OperationalError as error:
                raise self._unusable(error) from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            try:
                self._connection.executemany(sql, rows)
            except sqlite3.OperationalError as error:
                raise self._unusable(error) from error

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Take the write lock. An inner transaction joins the outer one.

        Every commit survives `kill -9`; a `durable` one also survives a power cut.
        """
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            if durable:
                self.execute("PRAGMA synchronous = FULL")
            try:
                self.execute("BEGIN IMMEDIATE")
                yield
                self.execute("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise
            finally:
                if durable:
                    self.execute("PRAGMA synchronous = NORMAL")

    def migrate(self, component: str, steps: Sequence[Sequence[str]]) -> None:
        """Bring a component's tables up to date. Each step is a list of statements.

        Released steps never change: a new schema version is a new step at the end.
        """
        if self._version(component) == len(steps):
            return
        with self.transaction():
            version = self._version(component)
            if version > len(steps):
                raise StorageError(f"{self.path} was written by a newer Promus. Upgrade Promus.")
            for step in steps[version:]:
                for statement in step:
                    self.execute(statement)
            self.execute("REPLACE INTO schema_versions VALUES (?, ?)", (component, len(steps)))

    def scrub(self) -> None:
        """Flush the write-ahead log, which still holds copies of deleted rows."""
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _version(self, component: str) -> int:
        sql = "SELECT version FROM schema_versions WHERE component = ?"
        return self.value(sql, (component,)) or 0

    def _unusable(self, error: Exception) -> StorageError:
        return StorageError(
            f"Cannot use {self.path}: {error}. Check the disk's free space and the permissions."
        )


def _connect(path: Path) -> sqlite3.Connection:
    # Only a new file is opened: closing an old one would drop this process's SQLite locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    connection = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        _enter_wal_mode(connection)
        connection.executescript(
            f"""PRAGMA synchronous = NORMAL;
            PRAGMA secure_delete = ON;
            PRAGMA foreign_keys = ON;
            PRAGMA cache_size = -{_CACHE_KIB};
            CREATE TABLE IF NOT EXISTS schema_versions (
                component TEXT PRIMARY KEY, version INTEGER NOT NULL
            ) WITHOUT ROWID"""
        )
    except BaseException:
        connection.close()
        raise
    return connection


def _enter_wal_mode(connection: sqlite3.Connection) -> None:
    # SQLite's busy timeout does not cover this switch, and workers often start together.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


class State(Database):
    """An agent's `state.db`. Each component owns its tables and migrates them itself."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.migrate("store", _STORE_SCHEMA)

    def store(self, namespace: str) -> "Store":
        return Store(self, namespace)

    @cached_property
    def host_id(self) -> str:
        """Thirty-two hex digits that tell this copy of the agent from copies on other hosts."""
        host = self.store("host")
        with self.transaction():
            if host.get("id") is None:
                host.set("id", os.urandom(16).hex())
        return str(host.get("id"))


class Store:
    """Durable JSON values by key, apart from every other namespace."""

    def __init__(self, state: State, namespace: str) -> None:
        self._state = state
        self._namespace = namespace

    def get(self, key: str, default: Any = None) -> Any:
        sql = "SELECT value FROM store WHERE namespace = ? AND key = ?"
        value = self._state.value(sql, (self._namespace, key))
        return default if value is None else msgspec.json.decode(value)

    def set(self, key: str, value: object) -> None:
        row = (self._namespace, key, msgspec.json.encode(value))
        self._state.execute("REPLACE INTO store VALUES (?, ?, ?)", row)

    def delete(self, key: str) -> None:
        sql = "DELETE FROM store WHERE namespace = ? AND key = ?"
        self._state.execute(sql, (self._namespace, key))

    def items(self) -> dict[str, Any]:
        sql = "SELECT key, value FROM store WHERE namespace = ?"
        rows = self._state.execute(sql, (self._namespace,))
        return {key: msgspec.json.decode(value) for key, value in rows}

    def clear(self) -> None:
        self._state.execute("DELETE FROM store WHERE namespace = ?", (self._namespace,))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make several reads and writes one step for all processes. Do not await inside."""
        with self._state.transaction():
            yield
