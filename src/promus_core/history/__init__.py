"""An agent's history and its copies, as docs/backups.md describes them. This loads web3."""

from promus_core.identity.history import (
    CopyCheck,
    FileChange,
    LogCheck,
    Pruned,
    PrunedStore,
    RolledBack,
    Snapshot,
    Verification,
)
from promus_core.runtime.history import (
    memory_history,
    prune_memory,
    read_memory_at,
    replicate_agent,
    rollback_as_owner,
    rollback_memory,
    verify_agent,
    verify_log,
)

__all__ = [
    "CopyCheck",
    "FileChange",
    "LogCheck",
    "Pruned",
    "PrunedStore",
    "RolledBack",
    "Snapshot",
    "Verification",
    "memory_history",
    "prune_memory",
    "read_memory_at",
    "replicate_agent",
    "rollback_as_owner",
    "rollback_memory",
    "verify_agent",
    "verify_log",
]
