"""Recovery codes and key rotation, as docs/keys.md describes them. Importing this loads web3."""

from promus_core.identity import Recovery, RecoveryNeeded, Rotation, new_recovery_code
from promus_core.runtime.keys import Rotated, add_recovery_code, rotate_keys, sweep_old_wallets
from promus_core.runtime.transition import Swept

__all__ = [
    "Recovery",
    "RecoveryNeeded",
    "Rotated",
    "Rotation",
    "Swept",
    "add_recovery_code",
    "new_recovery_code",
    "rotate_keys",
    "sweep_old_wallets",
]
