"""A full-text index of one registry's listings. It is a cache, and can be deleted."""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path

import msgspec

from promus_core.chain import Batch, Chain, LogFilter, LogFollower, Reverted
from promus_core.locks import Locks
from promus_core.memory import TOKENIZER, full_text_query, searchable
from promus_core.state import State
from promus_plugin_onchain.cards import (
    ENS,
    AgentCard,
    Fetcher,
    Registration,
    Unreadable,
    read_inline,
    read_uri,
    uri_in,
)

_SCHEMA = [
    [
        # `uri` is kept while something is behind it; `tried` is null if nothing is.
        """CREATE TABLE listings (
            id INTEGER PRIMARY KEY, block INTEGER NOT NULL, uri TEXT, tried INTEGER, card BLOB
        )""",
        "CREATE INDEX listings_by_block ON listings (block)",
        "CREATE INDEX listings_to_fetch ON listings (tried) WHERE tried IS NOT NULL",
        "CREATE TABLE linked (id INTEGER PRIMARY KEY)",
        f'CREATE VIRTUAL TABLE words USING fts5(name, skills, prose, tokenize = "{TOKENIZER}")',
    ]
]
# All of it is public, and it is written in bulk.
_PRAGMAS = ("secure_delete = OFF", "cache_size = -32000", "wal_autocheckpoint = 10000")
_NOT_YET, _FETCHED, _FAILED = range(3)
_FETCHES_AT_ONCE = 16
# A name counts for most, and a listing that was linked to a token ranks above its imitations.
_SEARCH = """
    SELECT id, card FROM (
        SELECT rowid AS id, bm25(words, 8, 4, 1) * (1 + (rowid IN linked)) AS weight
        FROM words WHERE words MATCH ? ORDER BY weight, id LIMIT ?
    ) JOIN listings USING (id) ORDER BY weight, id"""

_Change = tuple[int, str]  # a block and a URI


class Index:
    def __init__(self, folder: Path, chain: Chain, start: int = 0) -> None:
        self._registry = chain.contracts.identity_registry
        self._name = f"{chain.network.chain_id}-{self._registry.address}-{start}"
        self._state = State(folder / f"{self._name}.db")
        for pragma in _PRAGMAS:
            self._state.execute(f"PRAGMA {pragma}")
        self._state.migrate("listings", _SCHEMA)
        self._progress = self._state.store("index")
        self._locks = Locks(folder)
        self._chain = chain
        self._start = start

    def close(self) -> None:
        self._state.close()

    async def catch_up(self) -> None:
        """Read the registry's new events. If it is cancelled, the next call goes on from there."""
        filters = (
            LogFilter.of(self._registry, "Registered", "URIUpdated"),
            LogFilter.of(self._chain.contracts.vault, "Linked"),
        )
        async with self._locks.hold(f"{self._name}.lock"):
            cursor = self._progress.get("cursor")
            follower = LogFollower(self._chain, *filters, cursor=cursor, start=self._start)
            # Each batch is written while the next is fetched, and is finished even if cancelled.
            writing = asyncio.ensure_future(asyncio.sleep(0))
            try:
                async for batch in follower.catch_up():
                    await asyncio.shield(writing)
                    if batch.rewound_to is not None:
                        await self._rewind(batch.rewound_to)
                    writing = asyncio.ensure_future(asyncio.to_thread(self._take, batch))
            finally:
                await asyncio.shield(writing)

    async def fetch(self, fetcher: Fetcher, seconds: float, *, again: bool = False) -> None:
        """Get the files that are not on chain, newest first, and start none after `seconds`."""
        sql = "SELECT id, uri FROM listings WHERE tried <= ? ORDER BY tried, id DESC"
        waiting = iter(self._state.execute(sql, (_FAILED if again else _NOT_YET,)))
        deadline = time.monotonic() + seconds

        async def work() -> None:
            for number, uri in waiting:
                if time.monotonic() > deadline:
                    return
                try:
                    self._fetched(number, uri, await fetcher.registration(uri))
                except Unreadable:
                    sql = "UPDATE listings SET tried = ? WHERE id = ? AND uri = ?"
                    self._state.execute(sql, (_FAILED, number, uri))

        await asyncio.gather(*(work() for _ in range(_FETCHES_AT_ONCE)))

    def unread(self) -> tuple[int, int]:
        """How many files have yet to be fetched, and how many could not be."""
        sql = "SELECT count(*) FROM listings WHERE tried = ?"
        return self._state.value(sql, (_NOT_YET,)), self._state.value(sql, (_FAILED,))

    def search(self, query: str, limit: int) -> list[tuple[int, AgentCard]]:
        rows = self._state.execute(_SEARCH, (full_text_query(query), limit))
        return [(number, msgspec.json.decode(card, type=AgentCard)) for number, card in rows]

    def _take(self, batch: Batch) -> None:
        changes, linked = {}, []
        for log in batch.logs:
            if log.address == self._registry.address:
                changes[int.from_bytes(log.topics[1])] = (log.block, uri_in(log.data))
            else:
                linked.append((int.from_bytes(log.topics[2]),))
        with self._state.transaction():
            self._write(changes)
            self._state.execute_many("INSERT OR IGNORE INTO linked VALUES (?)", linked)
            self._progress.set("cursor", batch.cursor)

    async def _rewind(self, block: int) -> None:
        """An undone change leaves no event for the URI that it had replaced, so that is read."""
        if block <= self._start:
            with self._state.transaction():
                for table in ("listings", "words", "linked"):
                    self._state.execute(f"DELETE FROM {table}")
        for (number,) in self._state.execute("SELECT id FROM listings WHERE block >= ?", (block,)):
            try:
                uri = await read_uri(self._chain, number)
            except Reverted:
                uri = ""
            self._write({number: (block, uri)})

    def _write(self, changes: Mapping[int, _Change]) -> None:
        rows, found = [], {}
        for number, (block, uri) in changes.items():
            try:
                file = read_inline(uri)
                has_more = bool(file.card_uri if file else uri)
            except Unreadable:
                file, has_more = None, False
            found[number] = file
            behind = (uri, _NOT_YET) if has_more else (None, None)
            rows.append((number, block, *behind, file and msgspec.json.encode(file.card)))
        with self._state.transaction():
            self._state.execute_many("REPLACE INTO listings VALUES (?, ?, ?, ?, ?)", rows)
            self._write_words(found)

    def _fetched(self, number: int, uri: str, file: Registration) -> None:
        sql = "UPDATE listings SET tried = ?, card = ? WHERE id = ? AND uri = ? RETURNING 1"
        row = (_FAILED if file.card_uri else _FETCHED, msgspec.json.encode(file.card), number, uri)
        with self._state.transaction():
            if self._state.execute(sql, row):  # or else the listing has changed meanwhile
                self._write_words({number: file})

    def _write_words(self, files: Mapping[int, Registration | None]) -> None:
        self._state.execute_many("DELETE FROM words WHERE rowid = ?", zip(files))
        self._state.execute_many(
            "INSERT INTO words (rowid, name, skills, prose) VALUES (?, ?, ?, ?)",
            ((number, *_words(file)) for number, file in files.items() if file and file.active),
        )


def _words(file: Registration) -> list[str]:
    card = file.card
    name = f"{card.name} {file.endpoint(ENS)}"
    skills = " ".join([word for skill in card.skills for word in (skill.name, *skill.tags)])
    prose = " ".join([card.description, *(skill.description for skill in card.skills)])
    return [searchable(name), searchable(skills), searchable(prose)]
