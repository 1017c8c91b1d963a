"""The cache's tables: what is known of each file in the two partitions, and its words."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import attrs

from promus_core.memory.disk import Problem
from promus_core.memory.fulltext import TOKENIZER, searchable
from promus_core.memory.notes import Note, NoteInfo, is_shared
from promus_core.memory.paths import partition_of, path_key
from promus_core.state import Database

SHARED = "shared"  # beside the two partitions, the shelf of notes that guests see

_INFO = "path, title, description, visibility, pinned, size, modified"
_WORDS = f'USING fts5(heading, body, tokenize = "{TOKENIZER}")'
_WEIGHTS = "3.0, 1.0"

# Public notes have their own word table, so that no private word sways a guest's ranking.
_SCHEMA = [
    "CREATE TABLE files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, key BLOB, stamp INTEGER)",
    "CREATE INDEX files_by_key ON files (key)",
    "CREATE TABLE problems (id INTEGER PRIMARY KEY, line INTEGER, cause TEXT)",
    f"CREATE TABLE notes (id INTEGER, shelf TEXT, {_INFO}, PRIMARY KEY (id, shelf)) WITHOUT ROWID",
    "CREATE INDEX notes_by_use ON notes (shelf, pinned DESC, modified DESC, path)",
    "CREATE TABLE counts (shelf TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID",
    f"INSERT INTO counts VALUES ('agent', 0), ('user', 0), ('{SHARED}', 0)",
    """CREATE TRIGGER added AFTER INSERT ON notes
        BEGIN UPDATE counts SET count = count + 1 WHERE shelf = new.shelf; END""",
    """CREATE TRIGGER removed AFTER DELETE ON notes
        BEGIN UPDATE counts SET count = count - 1 WHERE shelf = old.shelf; END""",
    f"CREATE VIRTUAL TABLE words {_WORDS}",
    f"CREATE VIRTUAL TABLE shared_words {_WORDS}",
]


@attrs.frozen
class Reading:
    path: str
    stamp: int
    note: Note | None
    problem: Problem | None


class Tables(Database):
    """File names are stored as bytes, since they need not be text."""

    def prepare(self) -> None:
        self.migrate("notes", [_SCHEMA])

    @property
    def is_complete(self) -> bool:
        """Whether a scan of every file has ever finished."""
        return bool(self.value("PRAGMA user_version"))

    def mark_complete(self) -> None:
        self.execute("PRAGMA user_version = 1")

    def stamps(self) -> dict[str, int]:
        return {os.fsdecode(p): stamp for p, stamp in self.execute("SELECT path, stamp FROM files")}

    def spellings(self, path: str) -> list[str]:
        sql = "SELECT path FROM files WHERE key = ? ORDER BY path"
        return [os.fsdecode(row[0]) for row in self.execute(sql, (os.fsencode(path_key(path)),))]

    def replace(self, paths: Sequence[str], readings: Sequence[Reading]) -> dict[str, list[object]]:
        """Drop what is known of `paths`, and record `readings`.

        Pass the result to `add_words`, in the same transaction.
        """
        sql = f"SELECT id FROM files WHERE path IN ({','.join('?' * len(paths))}) ORDER BY id"
        old = self.execute(sql, [os.fsencode(path) for path in paths])
        for table in ("files", "problems", "notes"):
            self.execute_many(f"DELETE FROM {table} WHERE id = ?", old)
        for table in ("words", "shared_words"):
            self.execute_many(f"DELETE FROM {table} WHERE rowid = ?", old)

        new = list(enumerate(readings, (self.value("SELECT max(id) FROM files") or 0) + 1))
        notes = [(number, each.note) for number, each in new if each.note]
        shared = [(number, note) for number, note in notes if is_shared(note)]
        self.execute_many(
            "INSERT INTO files VALUES (?, ?, ?, ?)",
            ((n, os.fsencode(r.path), os.fsencode(path_key(r.path)), r.stamp) for n, r in new),
        )
        self.execute_many(
            "INSERT INTO problems VALUES (?, ?, ?)",
            ((n, r.problem.line, r.problem.cause) for n, r in new if r.problem),
        )
        self.execute_many(
            "INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(n, partition_of(note.path), *_row(note)) for n, note in notes]
            + [(n, SHARED, *_row(note)) for n, note in shared],
        )
        return {
            table: [value for number, note in members for value in (number, *_words(note))]
            for table, members in (("words", notes), ("shared_words", shared))
        }

    def add_words(self, words: dict[str, list[object]]) -> None:
        """One statement a table, so that other threads run for the whole of it."""
        for table, values in words.items():
            if rows := ",".join(["(?, ?, ?)"] * (len(values) // 3)):
                self.execute(f"INSERT INTO {table} (rowid, heading, body) VALUES {rows}", values)

    def notes(self, shelf: str, limit: int = -1) -> list[NoteInfo]:
        """The most useful first: pinned notes, then the latest."""
        sql = f"""SELECT {_INFO} FROM notes WHERE shelf = ?
            ORDER BY pinned DESC, modified DESC, path LIMIT ?"""
        return [_info(*row) for row in self.execute(sql, (shelf, limit))]

    def page(self, shelves: Sequence[str], start: int, limit: int) -> list[NoteInfo]:
        sql = f"""SELECT {_INFO} FROM notes WHERE shelf IN ({",".join("?" * len(shelves))})
            ORDER BY path LIMIT ? OFFSET ?"""
        return [_info(*row) for row in self.execute(sql, (*shelves, limit, start))]

    def count(self, shelf: str) -> int:
        return int(self.value("SELECT count FROM counts WHERE shelf = ?", (shelf,)))

    def problems(self) -> list[Problem]:
        rows = self.execute("SELECT path, line, cause FROM problems JOIN files USING (id)")
        return [Problem(os.fsdecode(path), line, cause) for path, line, cause in sorted(rows)]

    def search(self, match: str, limit: int, *, shared: bool) -> list[str]:
        table = "shared_words" if shared else "words"
        sql = f"""SELECT path FROM (
                SELECT rowid AS id, bm25({table}, {_WEIGHTS}) AS score FROM {table}
                WHERE {table} MATCH ? ORDER BY score, id DESC LIMIT ?
            ) JOIN files USING (id) ORDER BY score, path"""
        return [os.fsdecode(row[0]) for row in self.execute(sql, (match, limit))]


def rank(notes: Sequence[Note], match: str, limit: int) -> list[Note]:
    """Search a few notes in memory, leaving no trace of them on disk."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE VIRTUAL TABLE words {_WORDS}")
        database.executemany("INSERT INTO words VALUES (?, ?)", map(_words, notes))
        sql = f"SELECT rowid FROM words(?) ORDER BY bm25(words, {_WEIGHTS}), rowid LIMIT ?"
        return [notes[number - 1] for (number,) in database.execute(sql, (match, limit))]


def _words(note: Note) -> tuple[str, str]:
    name = note.path.partition("/")[2][:-3]
    heading = " ".join([name, note.title, note.description, *note.tags])
    return searchable(heading), searchable(note.body)


def _row(n: NoteInfo) -> tuple[object, ...]:
    return n.path, n.title, n.description, n.visibility, n.pinned, n.size, n.modified


def _info(path: str, title: str, about: str, visibility: Any, pinned: int, *rest: Any) -> NoteInfo:
    return NoteInfo(path, title, about, visibility, bool(pinned), *rest)
