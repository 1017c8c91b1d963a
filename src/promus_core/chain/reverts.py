"""Turns a node's error about a failed call into the contract's own reason."""

import re
from typing import Any

from eth_abi.exceptions import DecodingError

from promus_core.chain.abi import Member
from promus_core.chain.contracts import CONTRACTS, Call
from promus_core.chain.errors import Reverted, RpcError
from promus_core.chain.signatures import parse_function
from promus_core.chain.values import from_hex, one_line, to_hex

_ERROR = Member({"name": "Error", "inputs": [{"name": "message", "type": "string"}]})
_PANIC = Member({"name": "Panic", "inputs": [{"name": "code", "type": "uint256"}]})
_COMMON = [
    Member(parse_function(signature))
    for signature in (
        "ERC20InsufficientBalance(address sender, uint256 balance, uint256 needed)",
        "ERC20InsufficientAllowance(address spender, uint256 allowance, uint256 needed)",
        "ERC20InvalidReceiver(address receiver)",
        "OwnableUnauthorizedAccount(address account)",
        "AccessControlUnauthorizedAccount(address account, bytes32 neededRole)",
        "EnforcedPause()",
    )
]
_PANICS = {
    0x01: "an assertion failed",
    0x11: "arithmetic overflowed",
    0x12: "it divided by zero",
    0x21: "an enum's value was out of range",
    0x31: "it popped an empty array",
    0x32: "an index was out of bounds",
    0x41: "it asked for too much memory",
}
_BYTES = re.compile(r"0x(?:[0-9a-fA-F]{2})*$")


def as_revert(error: RpcError, call: Call) -> Reverted | None:
    """None if the error is about something other than a revert."""
    if error.code != 3 and not error.says("revert"):
        return None
    # Some nodes nest the data, and some put words before it.
    carried = error.data.get("data") if isinstance(error.data, dict) else error.data
    found = _BYTES.search(carried) if isinstance(carried, str) else None
    data = from_hex(found[0]) if found else b""
    contracts = (call.contract, *CONTRACTS) if call.contract else CONTRACTS
    for member in (_ERROR, _PANIC, *(known for c in contracts for known in c.errors), *_COMMON):
        if data[:4] == member.selector:
            try:
                arguments = member.inputs.decode(data[4:])
            except (DecodingError, ValueError, OverflowError):
                break
            message = f"{call} reverted: {one_line(_explain(member, arguments))}."
            return Reverted(message, name=member.name, arguments=arguments, data=data)
    reason = f"the unknown error {to_hex(data[:4])}" if data else "no reason"
    return Reverted(f"{call} reverted with {reason}.", data=data)


def _explain(member: Member, arguments: dict[str, Any]) -> str:
    if member is _ERROR:
        return str(arguments["message"])
    if member is _PANIC:
        return _PANICS.get(arguments["code"], f"panic {arguments['code']:#x}")
    shown = (
        f"{name}={to_hex(value) if isinstance(value, bytes) else value}"
        for name, value in arguments.items()
    )
    return f"{member.name}({', '.join(shown)})"
