"""EIP-712 messages, and who signed them."""

from collections.abc import Mapping
from typing import Any

from eth_account import Account
from eth_account.messages import encode_typed_data
from eth_keys.exceptions import BadSignature
from eth_utils.crypto import keccak
from eth_utils.exceptions import ValidationError

from promus_core.chain import Call, Chain, Reverted, build_call, to_hex

_DELEGATION = b"\xef\x01\x00"  # EIP-7702: the account has code, and still its own key
_IS_VALID = "isValidSignature(bytes32,bytes)"  # ERC-1271: yes is this function's own selector


def typed_message(
    domain: str, chain_id: int, contract: str, kind: str, fields: Mapping[str, tuple[str, object]]
) -> dict[str, Any]:
    """`fields` holds each name's type and value."""
    return {
        "types": {
            "EIP712Domain": [
                {"name": "name", "type": "string"},
                {"name": "version", "type": "string"},
                {"name": "chainId", "type": "uint256"},
                {"name": "verifyingContract", "type": "address"},
            ],
            kind: [{"name": name, "type": shape} for name, (shape, _) in fields.items()],
        },
        "primaryType": kind,
        "domain": {
            "name": domain,
            "version": "1",
            "chainId": chain_id,
            "verifyingContract": contract,
        },
        "message": {name: value for name, (_, value) in fields.items()},
    }


def ecdsa_signer(message: dict[str, Any], signature: bytes) -> str | None:
    """None unless it is a plain ECDSA signature."""
    if len(signature) != 65:
        return None
    try:
        signable = encode_typed_data(full_message=message)
        return str(Account.recover_message(signable, signature=signature))
    except (BadSignature, ValidationError, ValueError):
        return None


async def is_contract(chain: Chain, address: str) -> bool:
    code = await chain.code(address)
    return bool(code) and not code.startswith(_DELEGATION)


async def is_signed_by(
    chain: Chain, address: str, message: dict[str, Any], signature: bytes
) -> bool:
    if ecdsa_signer(message, signature) == address:
        return True
    if not await chain.code(address):
        return False
    signable = encode_typed_data(full_message=message)
    digest = keccak(b"\x19" + signable.version + signable.header + signable.body)
    call = build_call(address, _IS_VALID, [to_hex(digest), to_hex(signature)])
    try:
        answer = await chain.read(Call(call.to, call.data))
    except Reverted:
        return False
    return bool(answer[:32] == call.data[:4].ljust(32, b"\0"))
