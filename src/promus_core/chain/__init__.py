"""Networks, references, contracts and the RPC client. Nothing here signs."""

from promus_core.chain.client import Block, Chain, Endpoint
from promus_core.chain.contracts import (
    AGENT_NFT,
    CONTRACTS,
    DEPLOYER,
    Artifact,
    Call,
    Contract,
    Event,
)
from promus_core.chain.errors import NotDeployed, Reverted, RpcError, Unreachable
from promus_core.chain.fees import Fees
from promus_core.chain.http import HttpEndpoint
from promus_core.chain.networks import DEVNET, Network, find_network, known_networks
from promus_core.chain.receipts import Log, Receipt
from promus_core.chain.refs import Ref
from promus_core.chain.values import (
    ETHER,
    GWEI,
    ZERO_ADDRESS,
    format_ether,
    from_hex,
    parse_address,
    to_hex,
)

__all__ = [
    "AGENT_NFT",
    "CONTRACTS",
    "DEPLOYER",
    "DEVNET",
    "ETHER",
    "GWEI",
    "ZERO_ADDRESS",
    "Artifact",
    "Block",
    "Call",
    "Chain",
    "Contract",
    "Endpoint",
    "Event",
    "Fees",
    "HttpEndpoint",
    "Log",
    "Network",
    "NotDeployed",
    "Receipt",
    "Ref",
    "Reverted",
    "RpcError",
    "Unreachable",
    "find_network",
    "format_ether",
    "from_hex",
    "known_networks",
    "parse_address",
    "to_hex",
]
