"""Folders as encrypted trees of blocks, as docs/format.md describes them.

The caller brings the cipher, so importing this loads no cryptography, network or chain library.
"""

from promus_core.snapshot.baseline import (
    Baseline,
    Position,
    baseline_file,
    has_history,
    load,
    record_path,
    save,
)
from promus_core.snapshot.changes import Changes, Unsynced, count_unsynced, disk_errors
from promus_core.snapshot.comparing import Difference, Outline, Outlines, differences, packs_in
from promus_core.snapshot.copies import (
    Copy,
    CopyRecord,
    known_copies,
    note_own_store,
    own_store_problem,
)
from promus_core.snapshot.merging import Conflict, conflict_copies
from promus_core.snapshot.paths import SLOTS, fold_path, in_log, in_memory, shown_path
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
    "Copy",
    "CopyRecord",
    "Difference",
    "Draft",
    "Entry",
    "Outline",
    "Outlines",
    "Position",
    "Progress",
    "Pulled",
    "Tree",
    "Unsynced",
    "Vault",
    "WorkingCopy",
    "baseline_file",
    "conflict_copies",
    "count_unsynced",
    "differences",
    "disk_errors",
    "fold_path",
    "has_history",
    "in_log",
    "in_memory",
    "known_copies",
    "load",
    "note_own_store",
    "own_store_problem",
    "packs_in",
    "read_files",
    "read_tree",
    "record_path",
    "save",
    "shown_path",
]
