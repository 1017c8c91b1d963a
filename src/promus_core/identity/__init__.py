"""An agent's token and keys: minting it, syncing its memory, and bringing it back."""

from promus_core.identity.access import OpenStore
from promus_core.identity.host_keys import retired_wallet_keys, wallet_key
from promus_core.identity.inspection import FileView, Inspection, SlotView, inspect
from promus_core.identity.minting import mint, mint_fee
from promus_core.identity.owning import Review
from promus_core.identity.recovery import RecoveryNeeded, new_recovery_code
from promus_core.identity.rekeying import Recovery, Rotation, add_recovery, rekey
from promus_core.identity.restoring import Restored, restore
from promus_core.identity.status import ChainStatus, chain_status
from promus_core.identity.syncing import Syncer, SyncResult, open_syncer
from promus_core.identity.timeline import Anchor, HistoryGone, walk_history
from promus_core.identity.tokens import read_token

__all__ = [
    "Anchor",
    "ChainStatus",
    "FileView",
    "HistoryGone",
    "Inspection",
    "OpenStore",
    "Recovery",
    "RecoveryNeeded",
    "Restored",
    "Review",
    "Rotation",
    "SlotView",
    "SyncResult",
    "Syncer",
    "add_recovery",
    "chain_status",
    "inspect",
    "mint",
    "mint_fee",
    "new_recovery_code",
    "open_syncer",
    "read_token",
    "rekey",
    "restore",
    "retired_wallet_keys",
    "walk_history",
    "wallet_key",
]
