"""Keeps the cache, and each MEMORY.md, in step with the files of the two partitions."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

from promus_core.errors import NoteError, StorageError
from promus_core.home import AgentFolder
from promus_core.locks import Locks
from promus_core.memory import disk, index
from promus_core.memory.disk import Problem, UnusableError
from promus_core.memory.notes import NoteInfo, load_note
from promus_core.memory.paths import INDEX_FILE, PARTITIONS, SKILLS, is_markdown, note_path
from promus_core.memory.tables import Reading, Tables

T = TypeVar("T")
_Batch = dict[str, Reading | None]

_FILE = "notes-1.db"  # a new number whenever the tables, the parser or the scan's rules change
_SKIPPED = frozenset({SKILLS, *(f"{partition}/{INDEX_FILE}" for partition in PARTITIONS)})
_ALWAYS_RESCAN_FILES = 50
_REST_FACTOR = 20  # beyond that, looking for outside changes takes a twentieth of the time at most
_BATCH_FILES, _BATCH_BYTES = 2000, 16 * 1024 * 1024
_DAMAGE = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
)


class Catalog:
    """Files are the truth: a cache that is damaged or deleted is built again from them."""

    def __init__(self, folder: AgentFolder) -> None:
        self.root = str(folder.memory)
        self._folder = folder
        self._file = str(folder.cache / _FILE)
        self._mutex = threading.RLock()
        self._tables: Tables | None = None
        self._inode = 0
        self._last_scan: int | None = None
        self._next_scan = 0.0
        self._tops: dict[str, tuple[list[NoteInfo], int]] = {}
        self._index: str | None = None
        self._data_version = 0

    def locked(self, name: str) -> AbstractContextManager[None]:
        self._folder.claim()
        return Locks(self._folder.locks).hold_blocking(name)

    def query(self, ask: Callable[[Tables], T]) -> T:
        """Ask the tables, after a look for outside changes if one is due."""

        def rescan_and_ask(tables: Tables) -> T:
            if time.monotonic() >= self._next_scan:
                self._rescan(tables)
            return ask(tables)

        return self._use(rescan_and_ask)

    def top(self, shelf: str) -> tuple[list[NoteInfo], int]:
        """A shelf's most useful notes, and how many it has in all."""
        return self.query(lambda tables: self._top(tables, shelf))

    def index(self) -> str:
        return self.query(self._render)

    def spellings(self, path: str) -> list[str]:
        return self._use(lambda tables: tables.spellings(path))

    def record(self, path: str) -> None:
        """Take in one file that was just written or removed."""

        def update(tables: Tables) -> None:
            if not tables.is_complete:
                self._rescan(tables)
            with tables.transaction():
                self._read(tables, [path])
                self._publish(tables, [path.partition("/")[0]])

        self._use(update)

    def refresh(self) -> None:
        def update(tables: Tables) -> None:
            self._rescan(tables)
            self._publish(tables, PARTITIONS)

        self._use(update)

    def close(self) -> None:
        with self._mutex:
            if self._tables:
                self._tables.close()
            self._tables, self._last_scan, self._next_scan = None, None, 0.0
            self._drop_answers()

    def _use(self, action: Callable[[Tables], T]) -> T:
        with self._mutex:
            try:
                return action(self._open())
            except (sqlite3.DatabaseError, StorageError) as error:
                if getattr(error.__cause__ or error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                    raise
            return action(self._open(damaged=self._inode))

    def _open(self, damaged: int | None = None) -> Tables:
        if self._tables and damaged is None and _inode(self._file) == self._inode:
            return self._tables
        with self.locked("memory-cache"):
            remove = _inode(self._file) in (0, damaged)  # unless another process has replaced it
            self.close()
            for suffix in ("-wal", "-shm", "") if remove else ():
                Path(self._file + suffix).unlink(missing_ok=True)
            try:
                tables = Tables(Path(self._file))
            finally:
                self._inode = _inode(self._file)
            try:
                tables.prepare()
            except BaseException:
                tables.close()
                raise
            self._tables = tables
            return tables

    def _rescan(self, tables: Tables) -> None:
        started = time.monotonic()
        stamps: dict[str, int] = {}
        for partition in PARTITIONS:
            stamps |= note_stamps(f"{self.root}/{partition}", partition)
        cost = time.monotonic() - started
        scan = hash(tuple(stamps.items()))
        if scan != self._last_scan:
            known = tables.stamps()
            changed = [path for path, stamp in stamps.items() if known.pop(path, None) != stamp]
            if changed or known or not tables.is_complete:
                self._read(tables, [*known, *changed])
                tables.mark_complete()
                self._publish(tables, PARTITIONS)
            self._last_scan = scan
        rest = cost * _REST_FACTOR if len(stamps) > _ALWAYS_RESCAN_FILES else 0
        self._next_scan = time.monotonic() + rest

    def _read(self, tables: Tables, paths: Sequence[str]) -> None:
        """In batches, so that others can save meanwhile and memory stays small.

        A thread reads the next batch while SQLite indexes the words of this one.
        """
        self._drop_answers()
        pending = list(reversed(paths))
        ahead: Future[_Batch] | None = None
        with ThreadPoolExecutor(1, thread_name_prefix="promus-notes") as reader:
            while pending or ahead:
                early = ahead.result() if ahead else None
                # Readings are made or confirmed under the write lock, so none replaces a newer one.
                with tables.transaction():
                    batch = self._confirmed(early) if early else self._next_batch(pending)
                    words = tables.replace(list(batch), list(filter(None, batch.values())))
                    ahead = reader.submit(self._next_batch, pending) if pending else None
                    tables.add_words(words)

    def _next_batch(self, pending: list[str]) -> _Batch:
        batch: _Batch = {}
        size = 0
        while pending and len(batch) < _BATCH_FILES and size < _BATCH_BYTES:
            path = pending.pop()
            batch[path] = reading = read_listed(path, f"{self.root}/{path}")
            size += reading.note.size if reading and reading.note else 0
        return batch

    def _confirmed(self, batch: _Batch) -> _Batch:
        for path, reading in batch.items():
            file = f"{self.root}/{path}"
            if reading is None or reading.stamp != _stamp_of(file):
                batch[path] = read_listed(path, file)
        return batch

    def _publish(self, tables: Tables, partitions: Sequence[str]) -> None:
        for partition in partitions:
            folder = f"{self.root}/{partition}"
            # MEMORY.md is for people. A missing or read-only folder must not stop a prompt.
            with tables.transaction(), suppress(OSError):
                if not os.path.isdir(folder):
                    continue
                if kept := index.set_aside_edits(folder):
                    self._read(tables, [f"{partition}/{kept}"])
                index.write_index_file(folder, index.render(*self._top(tables, partition)))

    def _top(self, tables: Tables, shelf: str) -> tuple[list[NoteInfo], int]:
        self._notice_other_writers(tables)
        if shelf not in self._tops:
            self._tops[shelf] = tables.notes(shelf, index.MAX_LINES), tables.count(shelf)
        return self._tops[shelf]

    def _render(self, tables: Tables) -> str:
        self._notice_other_writers(tables)
        if self._index is None:
            self._index = "".join(index.render(*self._top(tables, p)) for p in PARTITIONS)
        return self._index

    def _notice_other_writers(self, tables: Tables) -> None:
        if (version := tables.value("PRAGMA data_version")) != self._data_version:
            self._data_version = version
            self._drop_answers()

    def _drop_answers(self) -> None:
        self._tops, self._index = {}, None


def note_stamps(folder: str, partition: str) -> dict[str, int]:
    """The stamp of each note, and of each folder that could not be entered."""
    stamps = {}
    for path, entry in disk.walk(folder, f"{partition}/", _SKIPPED).items():
        try:
            if is_markdown(path) or entry.is_dir():
                stamps[path] = disk.stamp(entry.stat(follow_symlinks=False))
        except OSError:
            continue  # removed since it was listed
    return stamps


def read_listed(path: str, file: str) -> Reading | None:
    """Read a file that a scan found, whatever its name and content. None if it is gone."""
    if (stamp := _stamp_of(file)) is None:
        return None
    try:
        if not is_markdown(path):
            raise UnusableError(path, 1, "this folder is a link, too deep, or closed to Promus")
        if (proper := note_path(path)) != path:
            raise UnusableError(path, 1, f"its name is misspelled. Rename it to {proper}")
        note = load_note(path, file)
    except UnusableError as error:
        return Reading(path, stamp, None, error.problem)
    except NoteError as error:
        return Reading(path, stamp, None, Problem(path, 1, str(error).removesuffix(".")))
    return Reading(path, stamp, note, note.warning) if note else None


def _stamp_of(file: str) -> int | None:
    try:
        return disk.stamp(os.lstat(file))
    except OSError:
        return None


def _inode(file: str) -> int:
    try:
        return os.stat(file).st_ino
    except OSError:
        return 0
