"""The embedded chain, and `open_chain`, which connects to any network.

py-evm is loaded only when the embedded chain is first asked something.
"""

from promus_core.devnet.embedded import Devnet, open_chain
from promus_core.devnet.folder import DevnetFolder
from promus_core.devnet.server import serve

__all__ = ["Devnet", "DevnetFolder", "open_chain", "serve"]
