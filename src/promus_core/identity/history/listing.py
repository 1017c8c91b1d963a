"""What each version of a token changed in memory."""

import asyncio
import difflib
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

import attrs
import msgspec

from promus_core.errors import ConfigError, NoteError, StorageError
from promus_core.identity.history.pruning import oldest_kept
from promus_core.identity.history.published import Published, Selection
from promus_core.identity.timeline import Anchor, find_version, walk_history
from promus_core.snapshot import (
    Difference,
    Entry,
    Outline,
    Outlines,
    Vault,
    fold_path,
    read_files,
    read_tree,
    shown_path,
)

_LONGEST_GAP = 16  # unreadable versions to look past, for one to compare with
_PAGE = 8  # versions read at once, since a node may search long for each that was pruned
_MOST_DIFFS, _LONGEST_TEXT, _MOST_LINES = 100, 256 * 1024, 4000


@attrs.frozen
class FileChange:
    """`kind` is "added", "changed" or "deleted". A `diff` is unified, and only for small text."""

    path: str
    kind: str
    diff: str | None = None


@attrs.frozen(kw_only=True)
class Snapshot:
    """One version. Its `changes` are since the last readable one, or else it has a `problem`."""

    version: int
    time: int
    cause: str
    changes: tuple[FileChange, ...] = ()
    problem: str | None = None


@attrs.frozen
class _Reading:
    anchor: Anchor
    outlines: dict[str, Outline]
    problem: str | None = None


async def list_history(
    published: Published,
    path: str | None = None,
    *,
    limit: int = 20,
    before: int | None = None,
    diffs: bool = False,
) -> list[Snapshot]:
    """Newest first, back to the last prune or transfer. Syncs of only the log are left out."""
    if limit < 1:
        raise ConfigError(f"The limit must be one or more, not {limit}.")
    found: list[Snapshot] = []
    async with aclosing(_Lister(published, Selection.parse(path), diffs).run(before)) as snapshots:
        async for snapshot in snapshots:
            found.append(snapshot)
            if len(found) == limit:
                break
    return found


async def read_at(published: Published, path: str, version: int) -> bytes:
    """A file's content as it was published in that version."""
    selection = Selection.parse(path)
    [slot] = selection.slots
    anchor = await find_version(published.chain, published.token, version)
    vault = published.vaults[slot]
    for entry in (await read_tree(vault, anchor.heads[slot])).entries():
        if fold_path(shown_path(slot, entry.path)) == selection.path:
            return (await _contents(vault, [entry]))[entry.digest]
    raise NoteError(f"Version {version} has no file {path!r}. See `promus memory history`.")


class _Lister:
    def __init__(self, published: Published, selection: Selection, diffs: bool) -> None:
        self._published = published
        self._selection = selection
        self._diffs = diffs
        self._vaults = attrs.evolve(published, progress=None).vaults
        self._outlines = {slot: Outlines(self._vaults[slot]) for slot in selection.slots}

    async def run(self, before: int | None) -> AsyncGenerator[Snapshot]:
        newer: _Reading | None = None
        skipped: list[Snapshot] = []
        async for reading in self._readings(before):
            if reading.problem and newer and len(skipped) < _LONGEST_GAP:
                skipped.append(await self._describe(reading))
                continue
            if newer and (snapshot := await self._compare(reading, newer)):
                yield snapshot
            while skipped:
                yield skipped.pop(0)
            newer = None if reading.problem else reading
            if reading.problem:
                yield await self._describe(reading)
        if newer and (snapshot := await self._compare(None, newer)):
            yield snapshot
        for snapshot in skipped:
            yield snapshot

    async def _readings(self, before: int | None) -> AsyncGenerator[_Reading]:
        token, page = self._published.token, list[Anchor]()
        oldest = oldest_kept(self._published)
        async for anchor in walk_history(self._published.chain, token):
            is_ours = anchor.tenure == token.tenure and anchor.cause not in ("transfer", "clone")
            if not is_ours or anchor.version < oldest:
                break
            if before is None or anchor.version < before:
                page.append(anchor)
            if len(page) == _PAGE:
                for reading in await asyncio.gather(*map(self._read, page)):
                    yield reading
                page = []
        for reading in await asyncio.gather(*map(self._read, page)):
            yield reading

    async def _read(self, anchor: Anchor) -> _Reading:
        try:
            heads, readers = anchor.heads, self._outlines.items()
            return _Reading(anchor, {slot: await each.read(heads[slot]) for slot, each in readers})
        except StorageError as error:
            return _Reading(anchor, {}, str(error))

    async def _compare(self, older: _Reading | None, newer: _Reading) -> Snapshot | None:
        changes: list[FileChange] = []
        try:
            for slot, outlines in self._outlines.items():
                old = older.outlines.get(slot, Outline()) if older else Outline()
                found = await outlines.compare(old, newer.outlines[slot])
                chosen = [each for each in found if self._selection.has(slot, each.path)]
                changes += await self._changes(slot, chosen)
        except StorageError as error:
            return await self._describe(attrs.evolve(newer, problem=str(error)))
        if changes or (newer.anchor.cause != "sync" and not self._selection.path):
            return attrs.evolve(await self._describe(newer), changes=tuple(changes))
        return None

    async def _describe(self, reading: _Reading) -> Snapshot:
        anchor = reading.anchor
        time = await self._published.time_of(anchor)
        return Snapshot(
            version=anchor.version, time=time, cause=anchor.cause, problem=reading.problem
        )

    async def _changes(self, slot: str, found: list[Difference]) -> list[FileChange]:
        small = [each for each in found if all(e.size <= _LONGEST_TEXT for e in _sides(each))]
        shown = small[:_MOST_DIFFS] if self._diffs else []
        contents = await _contents(self._vaults[slot], [e for each in shown for e in _sides(each)])
        diffs = {each.path: await asyncio.to_thread(_diff, slot, each, contents) for each in shown}
        return [
            FileChange(shown_path(slot, each.path), _kind(each), diffs.get(each.path))
            for each in found
        ]


async def _contents(vault: Vault, entries: Iterable[Entry]) -> dict[bytes, bytes]:
    """By digest. `read_files` tells entries apart by path, and two versions of a file share one."""
    contents: dict[bytes, bytes] = {}
    distinct = {e.digest: msgspec.structs.replace(e, path=e.digest.hex()) for e in entries}
    await read_files(vault, distinct.values(), lambda e, data: contents.update({e.digest: data}))
    return contents


def _sides(difference: Difference) -> list[Entry]:
    return [entry for entry in (difference.before, difference.after) if entry]


def _kind(difference: Difference) -> str:
    return "added" if not difference.before else "changed" if difference.after else "deleted"


def _diff(slot: str, difference: Difference, contents: dict[bytes, bytes]) -> str | None:
    sides, path = (difference.before, difference.after), shown_path(slot, difference.path)
    try:
        old, new = (contents[side.digest].decode().splitlines() if side else [] for side in sides)
    except UnicodeDecodeError:
        return None
    if max(len(old), len(new)) > _MOST_LINES:  # comparing takes quadratic time
        return None
    was, now = (path if side else "/dev/null" for side in sides)
    return "".join(f"{line}\n" for line in difflib.unified_diff(old, new, was, now, lineterm=""))
