"""Folders as encrypted trees of blocks, as docs/format.md describes them.

The caller brings the cipher, so importing this loads no cryptography, network or chain library.
"""

from promus_core.snapshot.baseline import Baseline, Position, baseline_file, has_history
from promus_core.snapshot.changes import Changes, Unsynced, count_unsynced, disk_errors
from promus_core.snapshot.merging import Conflict
from promus_core.snapshot.paths import SLOTS, in_memory, shown_path
from promus_core.snapshot.reading import read_files, read_tree
from promus_core.snapshot.records import NO_HEAD, Cipher, Entry
from promus_core.snapshot.transfer import Progress, Vault
from promus_core.snapshot.tree import Tree
from promus_core.snapshot.working_copy import Draft, Pulled, WorkingCopy

__all__ = [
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
    "baseline_file",
    "count_unsynced",
    "disk_errors",
    "has_history",
    "in_memory",
    "read_files",
    "read_tree",
    "shown_path",
]
