"""Block stores: where an agent's encrypted blocks are kept. Importing this loads no client."""

from promus_core.storage.backends import backend_name, open_gateway, open_ipfs, open_local
from promus_core.storage.blocks import MAX_BLOCK_BYTES, BlockStore, CheckedStore, digest_of
from promus_core.storage.local import LocalStore

__all__ = [
    "MAX_BLOCK_BYTES",
    "BlockStore",
    "CheckedStore",
    "LocalStore",
    "backend_name",
    "digest_of",
    "open_gateway",
    "open_ipfs",
    "open_local",
]
