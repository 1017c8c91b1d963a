"""Who controls a name, wrapped or not, and the call that gives the operator a subname."""

import attrs
from ens.constants import ENS_MAINNET_ADDR
from ens.utils import label_to_hash, normal_name_to_hash

from promus_core import ChainError, ConfigError
from promus_core.chain import ZERO_ADDRESS, Call, Chain, Contract, Unreachable, parse_function

_SET_RESOLVER = "setResolver(bytes32,address)"


def _contract(name: str, address: str, *signatures: str) -> Contract:
    return Contract(name, address, [parse_function(each) for each in signatures])


_REGISTRY = _contract(
    "ENS registry",
    ENS_MAINNET_ADDR,
    "owner(bytes32)(address)",
    "resolver(bytes32)(address)",
    "setSubnodeRecord(bytes32,bytes32,address,address,uint64)",
    _SET_RESOLVER,
)
_WRAPPER = _contract(
    "NameWrapper",
    ZERO_ADDRESS,  # it is wherever the registry says that a wrapped name's owner is
    "isWrapped(bytes32)(bool)",
    "ownerOf(uint256)(address)",
    "setSubnodeRecord(bytes32,string,address,address,uint64,uint32,uint64)",
    _SET_RESOLVER,
)


@attrs.frozen
class Control:
    node: bytes
    holder: str | None
    resolver: str | None
    wrapper: Contract | None


async def read_control(chain: Chain, name: str) -> Control:
    node = bytes(normal_name_to_hash(name))
    holder, wrapper = await chain.read(_REGISTRY.call("owner", node)), None
    if await _is_wrapper(chain, holder, node):
        wrapper = _WRAPPER.at(holder)
        holder = await chain.read(wrapper.call("ownerOf", int.from_bytes(node)))
    resolver = await chain.read(_REGISTRY.call("resolver", node))
    return Control(node, _unless_zero(holder), _unless_zero(resolver), wrapper)


async def prepare(chain: Chain, name: str, operator: str) -> tuple[bytes, str, Call | None]:
    """The name's node and resolver, and the call, if any, that lets `operator` write there."""
    label, parent_name = name.split(".", 1)
    own, parent = await read_control(chain, name), await read_control(chain, parent_name)
    if own.holder == operator and own.resolver:
        return own.node, own.resolver, None
    if own.holder not in (None, operator):
        raise ConfigError(f"{name} belongs to {own.holder}. Choose another name.")
    if own.holder is None and parent.holder != operator:
        raise ConfigError(
            f"{parent_name} is controlled by {parent.holder or 'nobody'} on {chain.network.name}, "
            f"not by {operator}. Choose a name under one that this wallet controls."
        )
    if not (resolver := parent.resolver):
        raise ConfigError(f"{parent_name} has no resolver. Set one in the ENS app first.")
    if own.holder:
        call = (own.wrapper or _REGISTRY).call("setResolver", own.node, resolver)
    elif parent.wrapper:
        # No fuses and no expiry: the parent keeps the power to take it back.
        record = (parent.node, label, operator, resolver, 0, 0, 0)
        call = parent.wrapper.call("setSubnodeRecord", *record)
    else:
        hashed = bytes(label_to_hash(label))
        call = _REGISTRY.call("setSubnodeRecord", parent.node, hashed, operator, resolver, 0)
    return own.node, resolver, call


async def _is_wrapper(chain: Chain, address: str, node: bytes) -> bool:
    try:
        return bool(await chain.read(_WRAPPER.at(address).call("isWrapped", node)))
    except Unreachable:
        raise
    except ChainError:  # an account, or a contract of another kind
        return False


def _unless_zero(address: str) -> str | None:
    return None if address == ZERO_ADDRESS else address
