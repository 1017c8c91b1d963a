"""Removes the blocks that only old versions need.

Other agents' blocks share a store, and a thief's snapshot can name any of them. So a block goes
only if this token's history names it and it opens under this agent's keys.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

import attrs
import msgspec

from promus_core.clock import DAY
from promus_core.errors import ConfigError, StorageError
from promus_core.identity.history.places import Place, reach_places, reachable_store
from promus_core.identity.history.published import Published
from promus_core.identity.timeline import Anchor, walk_history
from promus_core.locks import Locks
from promus_core.snapshot import (
    SLOTS,
    Outline,
    Outlines,
    disk_errors,
    load,
    packs_in,
    read_tree,
    record_path,
    save,
)
from promus_core.storage import Outage, batches

FEWEST_DAYS = 30


@attrs.frozen
class PrunedStore:
    """In a dry run, `removed` counts the blocks that would go."""

    location: str
    removed: int = 0
    problem: str | None = None


@attrs.frozen(kw_only=True)
class Pruned:
    """`oldest_version` is the oldest that is kept."""

    oldest_version: int
    stores: tuple[PrunedStore, ...]


class _Debts(msgspec.Struct):
    """What each place has still to remove. It outlasts the blocks that told us so."""

    oldest_version: int = 0
    owed: dict[str, list[bytes]] = {}


async def prune(published: Published, keep_days: float, *, dry_run: bool = False) -> Pruned:
    """Keep every version that was the newest at some time in the last `keep_days`."""
    if not keep_days >= FEWEST_DAYS:
        raise ConfigError(f"History is kept for at least {FEWEST_DAYS} days. Ask for that or more.")
    folder, file = published.config.folder, _debts_file(published)

    def remember() -> None:
        if not dry_run:
            with disk_errors():
                save(file, debts)

    async with Locks(folder.locks).hold("prune"):
        debts, places = load(file, _Debts) or _Debts(), await reach_places(published)
        if places[0].problem:
            raise StorageError(places[0].problem)
        survey = _Survey(published, places)
        kept, old = await survey.split_history(keep_days, debts.oldest_version)
        needed = await survey.needed_by(kept)
        doomed = await survey.only_in(old, needed)

        debts.oldest_version = kept[-1].version
        for target in (place.target for place in places if place.target.can_remove):
            owed = dict.fromkeys([*debts.owed.get(target.location, ()), *doomed])
            debts.owed[target.location] = [digest for digest in owed if digest not in needed]
        remember()
        stores = [await _settle(published, place, debts, dry_run) for place in places]
        remember()
    return Pruned(oldest_version=debts.oldest_version, stores=tuple(stores))


def oldest_kept(published: Published) -> int:
    """The version below which this host has pruned."""
    with disk_errors():
        return (load(_debts_file(published), _Debts) or _Debts()).oldest_version


def _debts_file(published: Published) -> Path:
    ref = published.token.ref
    return record_path(published.config.folder, f"prune-{ref.chain_id}-{ref.token}")


async def _settle(published: Published, place: Place, debts: _Debts, dry_run: bool) -> PrunedStore:
    target, removed, problem = place.target, 0, place.problem
    if not target.can_remove:
        problem = "This kind of store cannot remove blocks."
    elif not (problem or place.has_roots):
        problem = "It lacks the newest version, so it keeps the old ones. Run `promus verify`."
    if problem:
        return PrunedStore(target.location, problem=problem)
    owed, done = debts.owed[target.location], 0
    try:
        for batch in batches(owed, 256):
            there = await target.held(batch)
            if not dry_run:
                await target.remove(batch)
            removed, done = removed + len(there), done + len(batch)
            published.report(f"Pruning {target.location}", done, len(owed))
    except StorageError as error:
        return PrunedStore(target.location, removed, str(error))
    del debts.owed[target.location]
    return PrunedStore(target.location, removed)


class _Survey:
    def __init__(self, published: Published, places: list[Place]) -> None:
        self._published = published
        self._targets = [each.target for each in places if each.target.reader and not each.problem]
        self._store = reachable_store(published, places)
        self._vaults = attrs.evolve(published, store=self._store, progress=None).vaults

    async def split_history(self, days: float, floor: int) -> tuple[list[Anchor], list[Anchor]]:
        """The versions to keep and those to drop, newest first. Those below `floor` are gone.

        The newest must be readable. So must the oldest that is kept, which others build on.
        """
        published, token = self._published, self._published.token
        await self._read_whole(token.heads)
        cutoff = await published.time_of() - days * DAY
        kept: list[Anchor] = []
        old: list[Anchor] = []
        is_covered = False
        async with aclosing(walk_history(published.chain, token)) as anchors:
            async for anchor in anchors:
                if kept and (anchor.version < floor or anchor.tenure != token.tenure):
                    break
                (old if is_covered else kept).append(anchor)
                if not is_covered and await published.time_of(anchor) <= cutoff:
                    with _unless_unreadable():
                        await self._read_whole(anchor.heads)
                        is_covered = True
                total = token.position.version - max(floor, 1) + 1
                published.report("Reading the history", len(kept) + len(old), total)
        return kept, old

    async def needed_by(self, anchors: list[Anchor]) -> set[bytes]:
        """All that they name, whether or not it can be read."""
        needed = {head for anchor in anchors for head in anchor.heads.values()}
        for slot in SLOTS:
            outline = await self._outline(slot, {anchor.heads[slot] for anchor in anchors})
            needed |= outline.above | outline.leaves
            async for _, payload in self._opened(slot, "leaf", outline.leaves):
                with _unless_unreadable():
                    needed |= packs_in(payload)
        return needed

    async def only_in(self, anchors: list[Anchor], needed: set[bytes]) -> list[bytes]:
        """Roots first, so that a store which has a root still has all that is below it."""
        roots, below = list[bytes](), set[bytes]()
        for slot in SLOTS:
            heads = {anchor.heads[slot] for anchor in anchors} - needed
            outline, packs = await self._outline(slot, heads), set[bytes]()
            roots += heads & outline.above
            below |= outline.above - heads
            async for leaf, payload in self._opened(slot, "leaf", outline.leaves - needed):
                below.add(leaf)
                with _unless_unreadable():
                    packs |= packs_in(payload)
            below.update([pack async for pack, _ in self._opened(slot, "pack", packs - needed)])
        return [*roots, *(below - needed)]

    async def _read_whole(self, heads: dict[str, bytes]) -> None:
        for slot, vault in self._vaults.items():
            await read_tree(vault, heads[slot])

    async def _outline(self, slot: str, heads: set[bytes]) -> Outline:
        """Of all those snapshots together."""
        outlines, leaves, above = Outlines(self._vaults[slot]), set[bytes](), set[bytes]()
        for head in await self._stored(heads):
            with _unless_unreadable():
                outline = await outlines.read(head)
                leaves |= outline.leaves
                above |= outline.above
        return Outline(frozenset(leaves), frozenset(above))

    async def _opened(
        self, slot: str, role: str, digests: Collection[bytes]
    ) -> AsyncIterator[tuple[bytes, bytes]]:
        for batch in batches(list(await self._stored(digests))):
            for digest, block in (await self._store.find(batch)).items():
                try:
                    yield digest, await asyncio.to_thread(self._vaults[slot].open, role, block)
                except StorageError:
                    continue

    async def _stored(self, digests: Collection[bytes]) -> set[bytes]:
        """Asked first, since a node would search the network for each block that it lacks."""
        found: set[bytes] = set()
        for target in self._targets:
            found |= await target.held(set(digests) - found)
        return found


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """Pass over what is missing or is junk. An outage hides what is needed, so it stops us."""
    try:
        yield
    except Outage:
        raise
    except StorageError:
        pass
