"""A restore drill. It trusts the chain and the keys, and nothing else that this host remembers."""

import asyncio
import time
from collections.abc import Collection

import attrs

from promus_core.errors import StorageError
from promus_core.identity.history.log_check import LogCheck, check_log
from promus_core.identity.history.places import Place, reach_places, reachable_store
from promus_core.identity.history.published import Published
from promus_core.identity.replication import keep_record
from promus_core.snapshot import CopyRecord, Tree, in_memory, note_own_store, read_files, read_tree
from promus_core.storage import (
    MissingBlock,
    StoreTarget,
    batches,
    digest_of,
    readable,
)


@attrs.frozen(kw_only=True)
class CopyCheck:
    """`missing` and `damaged` count what was found, and `whole` is the state after any repair.

    If it was not `read_back`, there is only the service's word for it.
    """

    location: str
    on_this_machine: bool
    whole: bool = False
    read_back: bool = False
    missing: int = 0
    damaged: int = 0
    repaired: int = 0
    problem: str | None = None


@attrs.frozen(kw_only=True)
class Verification:
    """It is `restorable` if every file was rebuilt from the stores, and otherwise has a `problem`.

    `republished` is the transaction that replaced blocks which were nowhere to be had.
    """

    ref: str
    version: int
    restorable: bool
    files: int = 0
    blocks: int = 0
    whole_copies: int = 0
    copies: tuple[CopyCheck, ...] = ()
    log: LogCheck | None = None
    problem: str | None = None
    lacks_blocks: bool = False
    republished: str | None = None
    unsynced: int = 0

    @property
    def faults(self) -> list[str]:
        """All that is still wrong, the gravest first."""
        faults = [f"The agent cannot be restored. {self.problem}"] if self.problem else []
        faults += [f"{copy.location}: {copy.problem}" for copy in self.copies if copy.problem]
        return faults + [f"The log: {each}" for each in (self.log.problems if self.log else ())]


async def verify(published: Published, *, repair: bool = True) -> Verification:
    token = published.token
    places = await reach_places(published)
    source = reachable_store(published, places)
    published = attrs.evolve(published, store=source)
    found = Verification(ref=str(token.ref), version=token.position.version, restorable=False)
    trees: dict[str, Tree] = {}
    try:
        for slot, vault in published.vaults.items():
            trees[slot] = await read_tree(vault, token.heads[slot])
            await read_files(vault, trees[slot].entries(), lambda _entry, _content: None)
        log = await check_log(published, trees["user"])
    except StorageError as error:
        copies = tuple(_unchecked(place, place.problem) for place in places)
        if is_lacking := isinstance(error, MissingBlock):
            for place in (place for place in places if not place.problem):
                check = attrs.evolve(_unchecked(place, str(error)), missing=1)
                await asyncio.to_thread(_remember, published, place, check, [])
        return attrs.evolve(found, copies=copies, problem=str(error), lacks_blocks=is_lacking)

    below = [digest for tree in trees.values() for digest in tree.blocks()]
    drill = _Drill(published, [token.keystore, *below, *token.heads.values()], repair)
    own = await drill.check(places[0])  # first, since a pinning service fetches from it
    copies = (own, *await asyncio.gather(*map(drill.check, places[1:])))
    problem = None
    try:
        await source.get([token.keystore])
    except StorageError as error:
        problem = f"Its keystore is in no store. {error}"
    return attrs.evolve(
        found,
        restorable=problem is None,
        problem=problem,
        files=sum(in_memory(entry.path) for tree in trees.values() for entry in tree.entries()),
        blocks=len(drill.blocks),
        whole_copies=sum(copy.whole for copy in copies),
        copies=copies,
        log=log,
    )


@attrs.frozen
class _Drill:
    published: Published
    blocks: list[bytes]
    repair: bool

    async def check(self, place: Place) -> CopyCheck:
        try:
            check = _unchecked(place, place.problem) if place.problem else await self._check(place)
        except StorageError as error:
            check = _unchecked(place, str(error))
        await asyncio.to_thread(_remember, self.published, place, check, self.blocks)
        return check

    async def _check(self, place: Place) -> CopyCheck:
        target = place.target
        claimed, good = await self._examine(place, self.blocks)
        lacking = [digest for digest in self.blocks if digest not in good]
        mended: set[bytes] = set()
        problem = None
        if lacking and self.repair:
            try:
                if isinstance(target, StoreTarget):
                    keystore = {self.published.token.keystore} - good
                    await self._replace(target, list(claimed - good | keystore))
                await target.fill(lacking, self.published.store, lambda _held: None)
            except StorageError as error:
                problem = str(error)
            _, mended = await self._examine(place, lacking)
        if left := len(lacking) - len(mended):
            fix = "Verify again later." if self.repair else "Verify again with repairs."
            problem = f"It lacks {left} of {len(self.blocks)} blocks. {problem or fix}"
        return attrs.evolve(
            _unchecked(place, problem if left else None),
            whole=not left,
            read_back=target.reader is not None,
            missing=len(self.blocks) - len(claimed),
            damaged=len(claimed - good),
            repaired=len(mended),
        )

    async def _examine(self, place: Place, digests: list[bytes]) -> tuple[set[bytes], set[bytes]]:
        """What it claims to keep, and what of that it serves whole.

        Only claimed blocks are asked for, or a node could pass by fetching them from another.
        """
        target, done = place.target, 0
        claimed = await target.held(digests)

        def report(batch: Collection[bytes]) -> None:
            nonlocal done
            done += len(batch)
            self.published.report(f"Checking {target.location}", done, len(claimed))

        return claimed, await readable(target.reader, claimed, report) if target.reader else claimed

    async def _replace(self, target: StoreTarget, damaged: list[bytes]) -> None:
        """Kubo ignores a block that it believes it has, so the bad one must go first."""
        keystore = self.published.host.keystore  # the one block that a host has a copy of
        known = {digest_of(keystore): keystore}
        for batch in batches(damaged):
            blocks = await self.published.store.get(set(batch) - known.keys()) | known
            await target.remove(batch)
            await target.reader.put({digest: blocks[digest] for digest in batch})


def _remember(published: Published, place: Place, check: CopyCheck, blocks: list[bytes]) -> None:
    """For `status`, and for the next sync to act on."""
    folder, token = published.config.folder, published.token
    if place.name is None:
        return note_own_store(folder, check.problem)
    record = CopyRecord.of(folder, place.name)
    if check.whole:
        tops = frozenset({token.keystore, *token.heads.values()})
        record.mark_whole(token.position.version, tops)
        record.held, record.verified_at = set(blocks), time.time()
    else:
        record.problem = check.problem
        if check.missing or check.damaged:
            record.forget()
    return keep_record(folder, place.name, place.target, record)


def _unchecked(place: Place, problem: str | None) -> CopyCheck:
    target = place.target
    return CopyCheck(
        location=target.location, on_this_machine=target.on_this_machine, problem=problem
    )
