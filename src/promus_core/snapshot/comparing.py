"""Compares published snapshots. Work follows what differs between them, not their size."""

from collections.abc import Collection, Iterable

import attrs

from promus_core.snapshot.reading import read_outline
from promus_core.snapshot.records import MAX_SLOT_FILES, NO_HEAD, Entry, decode, malformed
from promus_core.snapshot.transfer import Vault


@attrs.frozen
class Difference:
    """`before` is None for a file that was added, and `after` for one that was deleted."""

    path: str
    before: Entry | None
    after: Entry | None


@attrs.frozen
class Outline:
    """The digests of a snapshot's leaves, and of the root and branches above them."""

    leaves: frozenset[bytes] = frozenset()
    above: frozenset[bytes] = frozenset()


class Outlines:
    """Reads many snapshots of one slot. It checks no path, so nothing from it goes to disk."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._branches: dict[bytes, bytes] = {}

    async def read(self, head: bytes) -> Outline:
        if head == NO_HEAD:
            return Outline()
        leaves, branches = await read_outline(self._vault, head, self._branches)
        self._branches |= branches
        return Outline(frozenset(leaf.digest for leaf in leaves), frozenset({head, *branches}))

    async def compare(self, old: Outline, new: Outline) -> list[Difference]:
        before = await self._entries(old.leaves - new.leaves)
        return differences(before, await self._entries(new.leaves - old.leaves))

    async def _entries(self, leaves: Collection[bytes]) -> list[Entry]:
        entries: list[Entry] = []

        def add(_digest: bytes, payload: bytes) -> None:
            entries.extend(decode(payload, list[Entry]))
            if len(entries) > MAX_SLOT_FILES:
                raise malformed(f"it holds more than {MAX_SLOT_FILES:,} files")

        await self._vault.download("leaf", list(leaves), add)
        return entries


def differences(old: Iterable[Entry], new: Iterable[Entry]) -> list[Difference]:
    """In order of path."""
    before, after = ({entry.path: entry for entry in entries} for entries in (old, new))
    pairs = ((path, before.get(path), after.get(path)) for path in sorted(before.keys() | after))
    return [
        Difference(path, was, now)
        for path, was, now in pairs
        if was is None or now is None or was.content != now.content
    ]


def packs_in(leaf: bytes) -> set[bytes]:
    """The packs that a leaf's payload names."""
    return {extent.pack for entry in decode(leaf, list[Entry]) for extent in entry.extents}
