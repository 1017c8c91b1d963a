"""One slot's manifest, decrypted. Leaves stay encoded, so work follows the size of a change."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Self

import msgspec

from promus_core.snapshot.records import MAX_SLOT_BYTES, MAX_SLOT_FILES, NO_HEAD, Entry, decode

_first = attrgetter("first")


class Leaf(msgspec.Struct, array_like=True, frozen=True):
    first: str
    digest: bytes
    files: int
    size: int
    payload: bytes

    @classmethod
    def of(cls, digest: bytes, payload: bytes, entries: list[Entry]) -> Self:
        size = sum(entry.size for entry in entries)
        return cls(entries[0].path, digest, len(entries), size, payload)

    def entries(self) -> list[Entry]:
        return decode(self.payload, list[Entry])


class Tree(msgspec.Struct, frozen=True):
    """`leaves` are in the order of their paths; `branches` holds payloads by digest."""

    head: bytes = NO_HEAD
    leaves: list[Leaf] = []
    branches: dict[bytes, bytes] = {}

    def entries(self) -> Iterator[Entry]:
        for leaf in self.leaves:
            yield from leaf.entries()

    def blocks(self, beyond: "Tree | None" = None) -> list[bytes]:
        """Its packs, leaves and branches, less the leaves that it shares with `beyond`."""
        shared = {leaf.digest for leaf in beyond.leaves} if beyond else set()
        leaves = [leaf for leaf in self.leaves if leaf.digest not in shared]
        packs = {each.pack for leaf in leaves for entry in leaf.entries() for each in entry.extents}
        return [*packs, *(leaf.digest for leaf in leaves), *self.branches]

    def by_leaf(self, paths: Iterable[str]) -> dict[int, list[str]]:
        """Each path under the number of the leaf where it is, or would go."""
        groups: dict[int, list[str]] = {}
        for path in paths:
            number = max(bisect_right(self.leaves, path, key=_first) - 1, 0)
            groups.setdefault(number, []).append(path)
        return groups

    def entries_of(self, number: int) -> dict[str, Entry]:
        entries = self.leaves[number].entries() if self.leaves else []
        return {entry.path: entry for entry in entries}

    def look_up(self, paths: Iterable[str]) -> dict[str, Entry]:
        """The entries of those paths that the tree has."""
        found = {}
        for number, wanted in self.by_leaf(paths).items():
            entries = self.entries_of(number)
            found.update({path: entries[path] for path in wanted if path in entries})
        return found

    def entries_not_shared_with(self, other: Self) -> dict[str, Entry]:
        shared = {leaf.digest for leaf in other.leaves}
        own = (leaf for leaf in self.leaves if leaf.digest not in shared)
        return {entry.path: entry for leaf in own for entry in leaf.entries()}


def within_limits(leaves: list[Leaf]) -> bool:
    files, size = sum(leaf.files for leaf in leaves), sum(leaf.size for leaf in leaves)
    return files <= MAX_SLOT_FILES and size <= MAX_SLOT_BYTES
