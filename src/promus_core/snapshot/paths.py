"""Which folders a slot holds, and which paths may be in a snapshot.

A snapshot's path is an area, a slash, and the file's place inside that area's folder.
"""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from promus_core.files import TEMPORARY_PREFIX
from promus_core.home import AgentFolder

MEMORY, ACTIVITY = "memory", "activity"
SLOTS = {"agent": (MEMORY,), "user": (MEMORY, ACTIVITY, "checkpoint")}

GENERATED_INDEX = f"{MEMORY}/MEMORY.md"
# Tells a folder whose files were deleted from one that was lost and made anew.
MARKER = ".promus-synced"

_MAX_PATH_BYTES, _MAX_NAME_BYTES = 768, 255
_UNSAFE = re.compile(r"/(?:\.{0,2}|\.git)(?:/|\Z)|[\x00-\x1f\x7f\ud800-\udfff]", re.IGNORECASE)
_IGNORED_NAMES = frozenset(
    {MARKER, ".git", ".DS_Store", "Thumbs.db", "desktop.ini", "Icon\r", "__pycache__"}
    | {".idea", ".vscode", ".obsidian", ".trash"}
)
_IGNORED_STARTS = (TEMPORARY_PREFIX, "._", ".#", ".~lock.")
_IGNORED_ENDS = ("~", "#", ".swp", ".swo", ".swx")


def area_folders(folder: AgentFolder, slot: str) -> dict[str, Path]:
    return {
        area: folder.memory / slot if area == MEMORY else folder.root / area for area in SLOTS[slot]
    }


def in_memory(path: str) -> bool:
    return path.startswith(f"{MEMORY}/")


def in_log(path: str) -> bool:
    return path.startswith(f"{ACTIVITY}/")


def shown_path(slot: str, path: str) -> str:
    """As the memory tools spell it: `user/prefs.md`. Log segments stay `activity/…`."""
    return slot + path.removeprefix(MEMORY) if in_memory(path) else path


def is_ignored(name: str) -> bool:
    return (
        name in _IGNORED_NAMES or name.startswith(_IGNORED_STARTS) or name.endswith(_IGNORED_ENDS)
    )


def is_portable(slot: str, path: str) -> bool:
    """Whether the path stays in its folder, and can be created on any host."""
    area, slash, _ = path.partition("/")
    if not slash or area not in SLOTS[slot] or _UNSAFE.search(path):
        return False
    encoded = path.encode()
    return len(encoded) <= _MAX_NAME_BYTES or (
        len(encoded) <= _MAX_PATH_BYTES and max(map(len, encoded.split(b"/"))) <= _MAX_NAME_BYTES
    )


def collisions(settled: Iterable[str], added: Iterable[str]) -> list[str]:
    """Those of `added` that a disk which ignores case could not hold beside the paths before."""
    files, folders = _folded(settled)
    colliding = []
    for path in added:
        folded = fold_path(path)
        parent = _parent(folded)
        above = [] if parent in folders else _and_above(parent)
        if folded in files or folded in folders or not files.isdisjoint(above):
            colliding.append(path)
        else:
            files.add(folded)
            folders.update(above)
    return colliding


def obstacles(incoming: Iterable[str], own: Iterable[str]) -> list[str]:
    """The files of `own`, or the folders above them, whose names the incoming paths need."""
    files, folders = _folded(incoming)
    found: set[str] = set()
    for path in own:
        found.update(place for place in _and_above(path) if fold_path(place) in files)
        if fold_path(path) in folders:
            found.add(path)
    return sorted(found)


def _folded(paths: Iterable[str]) -> tuple[set[str], set[str]]:
    """The files, and all the folders that they are in."""
    files = set(map(fold_path, paths))
    parents = set(map(_parent, files))
    return files, {folder for parent in parents for folder in _and_above(parent)}


def fold_path(path: str) -> str:
    """The same for any two paths that some disk takes for one."""
    return unicodedata.normalize("NFD", path).casefold()


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _and_above(folder: str) -> list[str]:
    names = folder.split("/")
    return ["/".join(names[: count + 1]) for count in range(len(names))]
