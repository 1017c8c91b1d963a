"""An agent's folders beside their published snapshots: what a sync does on this host."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import ParamSpec, TypeVar

import attrs
import msgspec

from promus_core.home import AgentFolder
from promus_core.locks import Locks
from promus_core.snapshot.baseline import Baseline, Position, SlotBase, load, record_path, save
from promus_core.snapshot.changes import Changes, disk_errors, find_changes, mark_folders
from promus_core.snapshot.comparing import Difference
from promus_core.snapshot.disk import disk_time, locate, read_file, trusted_stamp
from promus_core.snapshot.merging import Arrivals, Conflict, Plan
from promus_core.snapshot.paths import SLOTS, area_folders, in_memory, obstacles
from promus_core.snapshot.reading import read_files, read_tree
from promus_core.snapshot.records import Entry
from promus_core.snapshot.transfer import Vault, in_thread
from promus_core.snapshot.tree import Tree
from promus_core.snapshot.writing import SlotWriter
from promus_core.storage import digest_of

T = TypeVar("T")
P = ParamSpec("P")

_NOTES_LOCK = "memory"  # the memory tools hold it while they write


@attrs.frozen
class Pulled:
    """`files` counts the memory files that arrived or were removed."""

    baseline: Baseline
    files: int
    conflicts: tuple[Conflict, ...]


@attrs.frozen
class Draft:
    """Uploaded, but not published. `changed` counts memory files; `refused` were left out."""

    baseline: Baseline
    changed: int
    bytes_uploaded: int
    refused: tuple[str, ...]


class _Plans(msgspec.Struct):
    slots: dict[str, Plan]


class WorkingCopy:
    """The caller holds the agent's sync lock, and starts with `finish_pull`."""

    def __init__(self, folder: AgentFolder, vaults: Mapping[str, Vault]) -> None:
        self._folder = folder
        self._vaults = vaults
        self._folders = {slot: area_folders(folder, slot) for slot in SLOTS}
        self._baseline, self._draft, self._incoming, self._plans = (
            record_path(folder, name) for name in ("baseline", "draft", "incoming", "plans")
        )

    async def finish_pull(self) -> tuple[Conflict, ...]:
        """Complete a pull that a crash cut short, or clear up after one that had moved nothing."""
        return await _on_disk(self._finish_pull)

    async def baseline(self) -> Baseline:
        return await _on_disk(Baseline.of, self._folder)

    async def changes(self, base: Baseline) -> dict[str, Changes]:
        """Also brings the stamps of `base` up to date, so that touched files are read only once."""
        return await _on_disk(self._changes, base)

    async def pull(
        self,
        base: Baseline,
        changes: Mapping[str, Changes],
        heads: Mapping[str, bytes],
        position: Position,
        *,
        discard_local: bool = False,
    ) -> Pulled:
        """Merge the snapshots under `heads`. No folder is touched until every file is at hand.

        `discard_local` undoes changes to memory, but keeps the log's new entries.
        """
        slots, plans, files = {}, {}, 0
        try:
            for slot, vault in self._vaults.items():
                old = base.slots[slot]
                tree = await read_tree(vault, heads[slot], old.tree)
                wanted, plans[slot] = await _on_disk(
                    self._plan, slot, old.tree, tree, changes[slot], discard_local
                )
                arrivals = Arrivals(slot, self._folders[slot])
                with disk_errors():
                    await read_files(vault, wanted, arrivals.gather)
                slots[slot] = await _on_disk(self._after_pull, old, tree, plans[slot], arrivals)
                files += sum(map(in_memory, [*arrivals.gathered, *plans[slot].deletions]))
        except BaseException:
            await self.finish_pull()  # with no plans on record, this only clears up
            raise
        merged = Baseline(position, slots)
        return Pulled(merged, files, await _on_disk(self._commit_pull, merged, _Plans(plans)))

    async def revert(
        self, base: Baseline, undone: Mapping[str, Sequence[Difference]]
    ) -> tuple[Conflict, ...]:
        """Undo these differences between an earlier snapshot and `base`, as local changes.

        Like a pull it is all or nothing, and keeps a note that is saved meanwhile.
        """
        plans = {}
        try:
            for slot, differences in undone.items():
                wanted = [each.before for each in differences if each.before]
                expendable = {each.path: each.after.digest for each in differences if each.after}
                deletions = sorted(each.path for each in differences if not each.before)
                staying = base.slots[slot].stamps.keys() - expendable.keys()
                in_the_way = await in_thread(obstacles, [each.path for each in wanted], staying)
                plans[slot] = Plan(expendable, deletions, in_the_way)
                with disk_errors():
                    gather = Arrivals(slot, self._folders[slot]).gather
                    await read_files(self._vaults[slot], wanted, gather)
        except BaseException:
            await self.finish_pull()
            raise
        return await _on_disk(self._commit_pull, base, _Plans(plans))

    async def upload(self, base: Baseline, changes: Mapping[str, Changes]) -> Draft:
        """Store the next snapshots. Until `confirm` or `abandon`, `draft()` remembers them."""
        now_ns = await _on_disk(disk_time, self._folder.memory)
        slots, sent, changed, refused = {}, 0, 0, []
        for slot, vault in self._vaults.items():
            writer = SlotWriter(vault, self._folders[slot], base.slots[slot], now_ns)
            sent += await writer.write(changes[slot])
            slots[slot] = writer.result
            changed += sum(map(in_memory, writer.changed))
            refused += writer.refused
        draft = Baseline(base.position, slots)
        if draft.heads != base.heads:
            await _on_disk(save, self._draft, draft)
        return Draft(draft, changed, sent, tuple(refused))

    async def upload_everything(self) -> Draft:
        """Like `upload`, for snapshots that share no block with any earlier one."""
        return await self.upload(Baseline(), await self.changes(Baseline()))

    async def draft(self) -> Baseline | None:
        return await _on_disk(load, self._draft, Baseline)

    async def confirm(self, draft: Baseline, position: Position) -> Baseline:
        """Record that the draft is published."""
        published = Baseline(position, draft.slots)
        await _on_disk(save, self._baseline, published)
        await self.abandon()
        return published

    async def abandon(self) -> None:
        await _on_disk(self._draft.unlink, missing_ok=True)

    def _changes(self, base: Baseline) -> dict[str, Changes]:
        now_ns = disk_time(self._folder.memory)
        changes = {}
        for slot, known in base.slots.items():
            changes[slot] = find_changes(self._folders[slot], known, now_ns)
            known.stamps.update(changes[slot].touched)
            if not changes[slot].lost:
                mark_folders(self._folders[slot])
        found = changes.values()
        if any(each.touched for each in found) and not any(each.paths for each in found):
            save(self._baseline, base)  # otherwise the next baseline carries them
        return changes

    def _plan(
        self, slot: str, old: Tree, new: Tree, local: Changes, discard_local: bool
    ) -> tuple[list[Entry], Plan]:
        before, after = old.entries_not_shared_with(new), new.entries_not_shared_with(old)
        wanted = {
            path: entry
            for path, entry in after.items()
            if path not in before or before[path].content != entry.content
        }
        deletions = before.keys() - after.keys()
        expendable = {
            path: before[path].digest for path in before.keys() & (wanted.keys() | deletions)
        }
        wanted |= new.look_up(local.lost)

        undone = list(filter(in_memory, local.paths)) if discard_local else []
        wanted |= new.look_up(undone)
        for path in undone:
            with suppress(OSError):  # what cannot be read is kept
                expendable[path] = digest_of(read_file(locate(self._folders[slot], path)).data)
                if path not in wanted:
                    deletions.add(path)

        own = set(local.written) - new.look_up(local.written).keys()
        in_the_way = obstacles(wanted, own) if wanted and own else []
        return list(wanted.values()), Plan(expendable, sorted(deletions), in_the_way)

    def _after_pull(self, old: SlotBase, tree: Tree, plan: Plan, arrivals: Arrivals) -> SlotBase:
        now_ns = disk_time(self._folder.memory)
        stamps = old.stamps | {
            path: trusted_stamp(status, now_ns) for path, status in arrivals.gathered.items()
        }
        for path in plan.deletions:
            stamps.pop(path, None)
        return SlotBase(tree, stamps)

    def _commit_pull(self, merged: Baseline, plans: _Plans) -> tuple[Conflict, ...]:
        save(self._incoming, merged)
        save(self._plans, plans)  # from here on, the pull is finished and never undone
        conflicts = self._finish_pull()
        for folders in self._folders.values():
            mark_folders(folders)
        return conflicts

    def _finish_pull(self) -> tuple[Conflict, ...]:
        arrivals = {slot: Arrivals(slot, folders) for slot, folders in self._folders.items()}
        plans = load(self._plans, _Plans)
        if plans is None:
            for each in arrivals.values():
                each.discard()
            return ()
        with Locks(self._folder.locks).hold_blocking(_NOTES_LOCK):
            for slot, plan in plans.slots.items():
                if plan.deletions or plan.in_the_way:
                    arrivals[slot].make_room(plan)
                    plans.slots[slot] = Plan(plan.expendable)
                    save(self._plans, plans)  # done twice, it could remove what has arrived since
                arrivals[slot].move_in(plan)
        with suppress(FileNotFoundError):
            os.replace(self._incoming, self._baseline)
        self._plans.unlink()
        return tuple(conflict for each in arrivals.values() for conflict in each.conflicts)


async def _on_disk(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with disk_errors():
        return await in_thread(work, *args, **kwargs)
