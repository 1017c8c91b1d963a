"""Block stores: where an agent's encrypted blocks are kept. Importing this loads no client."""

from promus_core.storage.backends import (
    backend_name,
    open_gateway,
    open_ipfs,
    open_local,
    open_replicas,
    replicas_of,
)
from promus_core.storage.blocks import (
    MAX_BLOCK_BYTES,
    BlockStore,
    CheckedStore,
    ManagedStore,
    MissingBlock,
    Outage,
    digest_of,
)
from promus_core.storage.local import LocalStore
from promus_core.storage.places import is_on_this_machine
from promus_core.storage.targets import StoreTarget, Target, batches, readable

__all__ = [
    "MAX_BLOCK_BYTES",
    "BlockStore",
    "CheckedStore",
    "LocalStore",
    "ManagedStore",
    "MissingBlock",
    "Outage",
    "StoreTarget",
    "Target",
    "backend_name",
    "batches",
    "digest_of",
    "is_on_this_machine",
    "open_gateway",
    "open_ipfs",
    "open_local",
    "open_replicas",
    "readable",
    "replicas_of",
]
