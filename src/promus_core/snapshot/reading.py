"""Reads a published snapshot. Whoever wrote it had the keys, but is trusted with nothing else."""

from collections.abc import Callable, Iterable
from itertools import pairwise

from promus_core.snapshot.paths import collisions, is_portable
from promus_core.snapshot.records import (
    MAX_SLOT_BYTES,
    MAX_SLOT_FILES,
    NO_HEAD,
    Child,
    Entry,
    Extent,
    Root,
    decode,
    malformed,
)
from promus_core.snapshot.transfer import Vault, in_thread
from promus_core.snapshot.tree import Leaf, Tree
from promus_core.storage import digest_of

_TOO_LARGE = f"it holds more than {MAX_SLOT_FILES:,} files or {MAX_SLOT_BYTES // 1024**3} GiB"


async def read_tree(vault: Vault, head: bytes, known: Tree | None = None) -> Tree:
    """The checked manifest under `head`. Only the blocks that `known` lacks are fetched."""
    known = known or Tree()
    if head == known.head:
        return known
    if head == NO_HEAD:
        return Tree()
    level, branches = await read_outline(vault, head, known.branches)
    found = _Leaves(vault.slot)
    await _visit(
        vault, "leaf", level, {leaf.digest: leaf.payload for leaf in known.leaves}, found.add
    )
    return Tree(head, await in_thread(found.in_order, level), branches)


async def read_outline(
    vault: Vault, head: bytes, known: dict[bytes, bytes]
) -> tuple[list[Child], dict[bytes, bytes]]:
    """The leaves under `head`, unread, and the payloads of the branches above them."""
    root = decode(vault.open("root", (await vault.store.get([head]))[head]), Root)
    level = root.children
    branches: dict[bytes, bytes] = {}
    for _ in range(root.height):
        below = _Branches()
        await _visit(vault, "branch", level, known, below.add)
        level = sorted(below.children, key=lambda child: child.first)
        branches |= below.payloads
    return level, branches


async def read_files(
    vault: Vault, entries: Iterable[Entry], use: Callable[[Entry, bytes], None]
) -> None:
    """Call `use(entry, content)` for each file, in a thread. Each pack is fetched once."""
    uses: dict[bytes, list[tuple[Entry, int, Extent]]] = {}
    partial: dict[str, dict[int, bytes]] = {}

    def finish(entry: Entry, content: bytes) -> None:
        if digest_of(content) != entry.digest:
            raise malformed(f"{entry.path!r} does not match its digest")
        use(entry, content)

    def plan() -> None:
        for entry in entries:
            if not entry.extents:
                finish(entry, b"")
            for number, extent in enumerate(entry.extents):
                uses.setdefault(extent.pack, []).append((entry, number, extent))

    def unpack(pack: bytes, payload: bytes) -> None:
        for entry, number, extent in uses.pop(pack):
            pieces = partial.setdefault(entry.path, {})
            pieces[number] = payload[extent.offset : extent.offset + extent.length]
            if len(pieces) == len(entry.extents):
                del partial[entry.path]
                finish(entry, b"".join([pieces[each] for each in range(len(pieces))]))

    await in_thread(plan)
    await vault.download("pack", list(uses), unpack)


async def _visit(
    vault: Vault,
    role: str,
    level: list[Child],
    known: dict[bytes, bytes],
    use: Callable[[bytes, bytes], None],
) -> None:
    digests = [child.digest for child in level]
    if len(set(digests)) < len(digests):
        raise malformed(f"it names one {role} twice")

    def use_known() -> None:
        for digest in known.keys() & digests:
            use(digest, known[digest])

    await in_thread(use_known)
    await vault.download(role, [digest for digest in digests if digest not in known], use)


class _Branches:
    def __init__(self) -> None:
        self.children: list[Child] = []
        self.payloads: dict[bytes, bytes] = {}

    def add(self, digest: bytes, payload: bytes) -> None:
        children = decode(payload, list[Child])
        self.children += children
        self.payloads[digest] = payload
        if not children:
            raise malformed("a branch is empty")
        if len(self.children) > MAX_SLOT_FILES:
            raise malformed(_TOO_LARGE)


class _Leaves:
    def __init__(self, slot: str) -> None:
        self._slot = slot
        self._leaves: dict[bytes, tuple[Leaf, list[str]]] = {}
        self._files = self._size = 0

    def add(self, digest: bytes, payload: bytes) -> None:
        entries = decode(payload, list[Entry])
        if not entries:
            raise malformed("a leaf is empty")
        for entry in entries:
            if not is_portable(self._slot, entry.path):
                raise malformed(f"the path {entry.path[:200]!r} leaves its folder or is unsafe")
            if sum([extent.length for extent in entry.extents]) != entry.size:
                raise malformed(f"{entry.path!r} is not of its stated size")
        leaf = Leaf.of(digest, payload, entries)
        self._leaves[digest] = leaf, [entry.path for entry in entries]
        self._files += leaf.files
        self._size += leaf.size
        if self._files > MAX_SLOT_FILES or self._size > MAX_SLOT_BYTES:
            raise malformed(_TOO_LARGE)

    def in_order(self, level: list[Child]) -> list[Leaf]:
        found = [self._leaves[child.digest] for child in level]
        paths = [path for _, paths in found for path in paths]
        if any(before >= after for before, after in pairwise(paths)):
            raise malformed("its paths are out of order")
        if colliding := collisions((), paths):
            raise malformed(f"{colliding[0]!r} collides with another path, by case or as a folder")
        return [leaf for leaf, _ in found]
