"""Goes back to an earlier version, always by publishing a new one."""

import asyncio

import attrs

from promus_core.chain import Reverted
from promus_core.errors import IdentityError, NoteError
from promus_core.identity.access import operator_or_default, require_owner
from promus_core.identity.history.published import Published, Selection
from promus_core.identity.syncing import Syncer
from promus_core.identity.timeline import find_version
from promus_core.identity.tokens import position_in
from promus_core.snapshot import (
    Conflict,
    Difference,
    Progress,
    Tree,
    differences,
    read_files,
    read_tree,
    shown_path,
)
from promus_core.wallet import OperatorWallet


@attrs.frozen(kw_only=True)
class RolledBack:
    """`version` is the new one, and rolling back to `previous` undoes it.

    `tx` is None if memory already was as asked.
    """

    version: int
    previous: int
    paths: tuple[str, ...]
    tx: str | None
    conflicts: tuple[Conflict, ...] = ()


async def roll_back_files(
    syncer: Syncer, version: int, path: str | None, progress: Progress | None = None
) -> RolledBack:
    """Unsynced changes are published first, so that what is replaced stays in the history."""
    selection = Selection.parse(path)
    async with syncer.working(progress) as work:
        anchor = await find_version(work.chain, await work.read_token(), version)
        old = {
            slot: await read_tree(work.vaults[slot], anchor.heads[slot]) for slot in selection.slots
        }
        await work.sync()
        previous = work.base.position.version
        now = {slot: work.base.slots[slot].tree for slot in old}
        undone = await asyncio.to_thread(_chosen, selection, old, now)
        if path and not any(undone.values()) and not _holds_any(selection, old):
            raise NoteError(
                f"There is no {path!r}, now or in version {version}. See `promus memory history`."
            )
        await work.revert(undone)
        result = await work.sync()
    return RolledBack(
        version=work.base.position.version,
        previous=previous,
        paths=tuple(shown_path(slot, each.path) for slot in undone for each in undone[slot]),
        tx=result.tx,
        conflicts=result.conflicts,
    )


async def roll_back_heads(
    published: Published, version: int, operator: OperatorWallet | None = None
) -> RolledBack:
    """The owner points both slots back, whatever they hold now and whatever the agent can pay."""
    token, chain = published.token, published.chain
    anchor = await find_version(chain, token, version)
    for slot, vault in published.vaults.items():  # never anchor what cannot be restored
        tree = await read_tree(vault, anchor.heads[slot])
        await read_files(vault, tree.entries(), lambda _entry, _content: None)
    previous = token.position.version
    if anchor.heads == token.heads:
        return RolledBack(version=previous, previous=previous, paths=(), tx=None)
    now, then = token.heads, anchor.heads
    call = token.ref.nft.call(
        "advanceHeads", token.ref.token, now["agent"], now["user"], then["agent"], then["user"]
    )
    async with operator_or_default(published.config, chain, operator) as owner:
        require_owner(token, owner)
        try:
            receipt = await owner.send(call)
        except Reverted as error:
            if error.name != "StaleHeads":
                raise
            raise IdentityError(
                f"Someone published {token.ref} meanwhile. Try again; or, if its key was stolen, "
                f"run `promus keys rotate --from {version}`, which nobody can get in front of."
            ) from error
    new = position_in(receipt, token.ref).version
    return RolledBack(version=new, previous=previous, paths=("agent", "user"), tx=receipt.hash)


def _chosen(
    selection: Selection, old: dict[str, Tree], now: dict[str, Tree]
) -> dict[str, list[Difference]]:
    def between(before: Tree, after: Tree) -> list[Difference]:
        was, became = before.entries_not_shared_with(after), after.entries_not_shared_with(before)
        return differences(was.values(), became.values())

    return {
        slot: [each for each in between(old[slot], now[slot]) if selection.has(slot, each.path)]
        for slot in old
    }


def _holds_any(selection: Selection, trees: dict[str, Tree]) -> bool:
    return selection.path in trees or any(
        selection.has(slot, entry.path) for slot, tree in trees.items() for entry in tree.entries()
    )
