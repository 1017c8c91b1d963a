"""Networks, references, contracts and the RPC client. Nothing here signs."""

from promus_core.chain.abi import Member
from promus_core.chain.assets import ERC20, ETH, Asset, read_asset
from promus_core.chain.client import Block, Chain, Endpoint
from promus_core.chain.contracts import (
    AGENT_NFT,
    CONTRACTS,
    DEPLOYER,
    INBOX,
    MARKET,
    Artifact,
    Call,
    Contract,
    Event,
)
from promus_core.chain.errors import NotDeployed, RateLimited, Reverted, RpcError, Unreachable
from promus_core.chain.fees import Fees
from promus_core.chain.filters import LogFilter
from promus_core.chain.follower import Batch, LogFollower
from promus_core.chain.http import HttpEndpoint
from promus_core.chain.networks import DEVNET, ETHEREUM, Network, find_network, known_networks
from promus_core.chain.receipts import Log, Receipt
from promus_core.chain.refs import Ref
from promus_core.chain.signatures import as_json, build_call, parse_function
from promus_core.chain.suite import MissingDependency, Suite, suite_of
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
    "ERC20",
    "ETH",
    "ETHER",
    "ETHEREUM",
    "GWEI",
    "INBOX",
    "MARKET",
    "ZERO_ADDRESS",
    "Artifact",
    "Asset",
    "Batch",
    "Block",
    "Call",
    "Chain",
    "Contract",
    "Endpoint",
    "Event",
    "Fees",
    "HttpEndpoint",
    "Log",
    "LogFilter",
    "LogFollower",
    "Member",
    "MissingDependency",
    "Network",
    "NotDeployed",
    "RateLimited",
    "Receipt",
    "Ref",
    "Reverted",
    "RpcError",
    "Suite",
    "Unreachable",
    "as_json",
    "build_call",
    "find_network",
    "format_ether",
    "from_hex",
    "known_networks",
    "parse_address",
    "parse_function",
    "read_asset",
    "suite_of",
    "to_hex",
]
