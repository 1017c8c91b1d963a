"""What this host knows to be published: the common base of every merge.

It is a file of its own, replaced whole, so that no sync holds the lock on `state.db`.
"""

from pathlib import Path
from typing import Self, TypeVar

import msgspec

from promus_core.files import write_atomically
from promus_core.home import AgentFolder
from promus_core.snapshot.paths import SLOTS
from promus_core.snapshot.records import NO_HEAD
from promus_core.snapshot.tree import Tree

T = TypeVar("T")


class Position(msgspec.Struct, frozen=True):
    """Where a pair of heads stands in the token's history."""

    version: int = 0
    block: int = 0


class SlotBase(msgspec.Struct, frozen=True):
    """`stamps` has every path of the tree, with the stamp under which the file is unchanged."""

    tree: Tree = Tree()
    stamps: dict[str, int] = {}


class Baseline(msgspec.Struct, frozen=True):
    position: Position = Position()
    slots: dict[str, SlotBase] = msgspec.field(
        default_factory=lambda: {slot: SlotBase() for slot in SLOTS}
    )

    @property
    def heads(self) -> dict[str, bytes]:
        return {slot: base.tree.head for slot, base in self.slots.items()}

    @property
    def roots(self) -> list[bytes]:
        return [head for head in self.heads.values() if head != NO_HEAD]

    def blocks(self, beyond: "Baseline | None" = None) -> list[bytes]:
        """What a store that holds `beyond` needs, in the order to store it.

        The roots come last, so that a store which has them has the rest.
        """
        below = (
            digest
            for slot, base in self.slots.items()
            for digest in base.tree.blocks(beyond.slots[slot].tree if beyond else None)
        )
        return [*below, *self.roots]

    @classmethod
    def of(cls, folder: AgentFolder) -> Self:
        """With none on record every file counts as new, and a merge deletes nothing."""
        return load(baseline_file(folder), cls) or cls()


def baseline_file(folder: AgentFolder) -> Path:
    return record_path(folder, "baseline")


def has_history(folder: AgentFolder) -> bool:
    """Whether this folder has published or pulled a snapshot, or has begun to."""
    return any(record_path(folder, name).exists() for name in ("baseline", "draft", "plans"))


def record_path(folder: AgentFolder, name: str) -> Path:
    return folder.root / "sync" / name


def load(path: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, ValueError):
        return None


def save(path: Path, record: msgspec.Struct) -> None:
    write_atomically(path, msgspec.msgpack.encode(record), durable=True)
