"""Folders as encrypted trees of blocks, as docs/format.md describes them.

The caller brings the cipher, so importing this loads no cryptography, network or chain library.
"""

from promus_core.snapshot.baseline import Baseline, Position
from promus_core.snapshot.changes import Changes, Unsynced, count_unsynced
from promus_core.snapshot.merging import Conflict
from promus_core.snapshot.paths import MEMORY, SLOTS, shown_path
from promus_core.snapshot.reading import read_files, read_tree
from promus_core.snapshot.records import NO_HEAD, Cipher, Entry
from promus_core.snapshot.transfer import Progress, Vault
from promus_core.snapshot.tree import Tree
from promus_core.snapshot.working_copy import Draft, Pulled, WorkingCopy

__all__ = [
    "MEMORY",
    "NO_HEAD",
    "SLOTS",
    "Baseline",
    "Changes",
    "Cipher",
    "Conflict",
    "Draft",
    "Entry",
    "Position",
    "Progress",
    "Pulled",
    "Tree",
    "Unsynced",
    "Vault",
    "WorkingCopy",
    "count_unsynced",
    "read_files",
    "read_tree",
    "shown_path",
]
