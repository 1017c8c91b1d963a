"""An agent's published past and its copies: listing, rolling back, pruning and verifying."""

from promus_core.identity.history.listing import FileChange, Snapshot, list_history, read_at
from promus_core.identity.history.log_check import LogCheck, check_log
from promus_core.identity.history.pruning import FEWEST_DAYS, Pruned, PrunedStore, prune
from promus_core.identity.history.published import Published, open_published
from promus_core.identity.history.rollback import RolledBack, roll_back_files, roll_back_heads
from promus_core.identity.history.verifying import CopyCheck, Verification, verify

__all__ = [
    "FEWEST_DAYS",
    "CopyCheck",
    "FileChange",
    "LogCheck",
    "Pruned",
    "PrunedStore",
    "Published",
    "RolledBack",
    "Snapshot",
    "Verification",
    "check_log",
    "list_history",
    "open_published",
    "prune",
    "read_at",
    "roll_back_files",
    "roll_back_heads",
    "verify",
]
