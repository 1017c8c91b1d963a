"""Writes the next snapshot of a slot: new packs, the leaves that changed, and then the root."""

import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from math import ceil
from pathlib import Path

import msgspec

from promus_core.errors import LimitError
from promus_core.snapshot.baseline import SlotBase
from promus_core.snapshot.changes import Changes
from promus_core.snapshot.disk import UNTRUSTED, File, locate, read_file, trusted_stamp
from promus_core.snapshot.packing import Packer
from promus_core.snapshot.paths import collisions, is_portable, shown_path
from promus_core.snapshot.records import (
    MAX_SLOT_BYTES,
    MAX_SLOT_FILES,
    NO_HEAD,
    Child,
    Entry,
    Extent,
    Root,
)
from promus_core.snapshot.transfer import Block, Vault
from promus_core.snapshot.tree import Leaf, Tree, within_limits
from promus_core.storage import digest_of

_LEAF_BYTES = 12 * 1024
_FEWEST_CHILDREN, _MOST_CHILDREN, _CUT_ODDS = 16, 128, 32


class SlotWriter:
    """Used once. After `write`, `result` is the slot's next base.

    `changed` lists the paths that it publishes; `refused` says why any file was left out.
    """

    def __init__(self, vault: Vault, folders: dict[str, Path], base: SlotBase, now_ns: int) -> None:
        self._vault = vault
        self._folders = folders
        self._now_ns = now_ns
        self._updates: dict[str, Entry | None] = {}
        self._stamps = dict(base.stamps)
        self._files_read = 0
        self._root: dict[bytes, bytes] = {}
        self.result = base
        self.refused: list[str] = []

    @property
    def changed(self) -> list[str]:
        return list(self._updates)

    async def write(self, changes: Changes) -> int:
        """Returns the bytes uploaded."""

        def report() -> None:
            self._vault.report("Uploading", self._files_read, len(changes.written))

        sent = await self._vault.upload(self._blocks(changes), report)
        await self._vault.store.put(self._root)
        return sent + sum(map(len, self._root.values()))

    def _blocks(self, changes: Changes) -> Iterator[Block]:
        for path in changes.deleted:
            self._updates[path] = None
            del self._stamps[path]
        yield from self._packs(self._acceptable(changes.written))
        if self._updates or self.result.tree.head == NO_HEAD:
            leaves: list[Leaf] = []
            yield from self._leaves(leaves)
            yield from self._branches(leaves)

    def _acceptable(self, paths: list[str]) -> list[str]:
        """Never publish what a restore would refuse."""
        added = [path for path in paths if path not in self._stamps]
        reasons = {
            path: "its name is too long, or not plain text"
            for path in added
            if not is_portable(self._vault.slot, path)
        }
        if added:
            for path in collisions(self._stamps, added):
                reasons[path] = "its name differs from another only by case or accents"
        for path, reason in reasons.items():
            self._refuse(path, reason)
        return [path for path in paths if path not in reasons]

    def _packs(self, paths: list[str]) -> Iterator[Block]:
        drafts: list[tuple[Entry, list[Extent]]] = []
        with closing(Packer(self._vault)) as packer:
            # Each area has packs of its own, so that old log segments keep no notes alive.
            for _, in_area in groupby(paths, key=lambda path: path.partition("/")[0]):
                for path in in_area:
                    self._files_read += 1
                    if file := self._read(path):
                        extents: list[Extent] = []
                        yield from packer.add(file.data, extents)
                        drafts.append((_entry(path, file), extents))
                        self._stamps[path] = trusted_stamp(file.status, self._now_ns)
                yield from packer.end_pack()
            yield from packer.collect()
        for entry, extents in drafts:
            self._updates[entry.path] = msgspec.structs.replace(entry, extents=tuple(extents))

    def _read(self, path: str) -> File | None:
        try:
            return read_file(locate(self._folders, path))
        except FileNotFoundError:
            pass  # removed since the scan, perhaps by an editor that is saving it
        except OSError as error:
            self._refuse(path, str(error.strerror))
        if path in self._stamps:
            self._stamps[path] = UNTRUSTED
        return None

    def _leaves(self, leaves: list[Leaf]) -> Iterator[Block]:
        tree = self.result.tree
        affected = tree.by_leaf(self._updates)
        for number in range(len(tree.leaves) or 1):
            if number not in affected:
                leaves += tree.leaves[number : number + 1]
                continue
            merged = tree.entries_of(number) | {p: self._updates[p] for p in affected[number]}
            for entries in _split([entry for _, entry in sorted(merged.items()) if entry]):
                payload = msgspec.msgpack.encode(entries)
                digest, block = self._vault.seal("leaf", payload)
                leaves.append(Leaf.of(digest, payload, entries))
                yield digest, block
        if not within_limits(leaves):
            raise LimitError(
                f"The {self._vault.slot} slot may hold {MAX_SLOT_FILES:,} files and "
                f"{MAX_SLOT_BYTES // 1024**3} GiB. Move some files out of it."
            )

    def _branches(self, leaves: list[Leaf]) -> Iterator[Block]:
        stored = {payload: digest for digest, payload in self.result.tree.branches.items()}
        branches = {}
        level, height = [Child(leaf.first, leaf.digest) for leaf in leaves], 0
        while len(level) > _MOST_CHILDREN:
            groups, level, height = _group(level), [], height + 1
            for children in groups:
                payload = msgspec.msgpack.encode(children)
                if (digest := stored.get(payload)) is None:
                    digest, block = self._vault.seal("branch", payload)
                    yield digest, block
                branches[digest] = payload
                level.append(Child(children[0].first, digest))
        head, block = self._vault.seal("root", msgspec.msgpack.encode(Root(height, level)))
        self._root = {head: block}
        self.result = SlotBase(Tree(head, leaves, branches), self._stamps)

    def _refuse(self, path: str, reason: str) -> None:
        self.refused.append(f"{shown_path(self._vault.slot, path)!r} ({reason})")


def _entry(path: str, file: File) -> Entry:
    modified_ns = min(max(file.status.st_mtime_ns, 0), 2**63 - 1)
    return Entry(path, len(file.data), file.executable, modified_ns, digest_of(file.data), ())


def _split(entries: list[Entry]) -> list[list[Entry]]:
    """Even shares, none above the leaf size unless it is a single entry."""
    shares = min(ceil(len(msgspec.msgpack.encode(entries)) / _LEAF_BYTES), len(entries))
    if shares <= 1:
        return [entries] if entries else []
    step = ceil(len(entries) / shares)
    starts = range(0, len(entries), step)
    return [share for start in starts for share in _split(entries[start : start + step])]


def _group(children: list[Child]) -> list[list[Child]]:
    """Cuts fall where the paths say, so that a new leaf seldom moves its neighbours' cuts."""
    groups: list[list[Child]] = [[]]
    for child in children:
        chosen = zlib.crc32(child.first.encode()) % _CUT_ODDS == 0
        if len(groups[-1]) >= (_FEWEST_CHILDREN if chosen else _MOST_CHILDREN):
            groups.append([])
        groups[-1].append(child)
    return groups
