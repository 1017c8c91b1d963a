"""An agent's keys, and the block that seals them for those who may unlock it."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

import attrs
import msgspec

from promus_core import crypto
from promus_core.errors import IdentityError

UNLOCK, RECOVERY = "unlock", "recovery"

_UNLOCK_PURPOSE = (
    "Unlock a Promus agent. Whoever gets this signature can read its memory and spend from its "
    "wallet. Sign it only for Promus on your own machine."
)
_PREFIX_BYTES = 3  # the version, and the header's length


@attrs.frozen(repr=False)
class Keys:
    """`agent` and `user` encrypt the slots. `retired` holds earlier keys, by those same names."""

    wallet: bytes
    inbox: bytes
    agent: bytes
    user: bytes
    retired: dict[str, list[bytes]] = attrs.field(factory=dict)

    def __attrs_post_init__(self) -> None:
        current = (self.wallet, self.inbox, self.agent, self.user)
        for key in (*current, *(key for keys in self.retired.values() for key in keys)):
            if len(key) != 32 or not 0 < int.from_bytes(key) < crypto.CURVE_ORDER:
                raise ValueError("a key is malformed")

    @classmethod
    def generate(cls) -> Self:
        return cls(crypto.new_key(), crypto.new_key(), crypto.new_key(), crypto.new_key())

    def cipher(self, slot: str) -> crypto.BlockCipher:
        key = {"agent": self.agent, "user": self.user}[slot]
        return crypto.BlockCipher(slot, key, self.retired.get(slot, ()))


@attrs.frozen
class Recipient:
    """`kind` is "unlock" for the operator's key, or "recovery" for a recovery code's."""

    kind: str
    public_key: bytes
    wrapped_key: bytes


@attrs.frozen
class Header:
    salt: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    recipients: tuple[Recipient, ...]

    def public_key(self, kind: str) -> bytes | None:
        return next((each.public_key for each in self.recipients if each.kind == kind), None)


def seal_keystore(keys: Keys, salt: bytes, recipients: Iterable[tuple[str, bytes]]) -> bytes:
    """`recipients` are pairs of a kind and a public key."""
    content_key = crypto.new_key()
    wrapped = (Recipient(kind, key, crypto.wrap(key, content_key)) for kind, key in recipients)
    header = msgspec.json.encode(Header(salt, tuple(wrapped)))
    clear = bytes([crypto.FORMAT_VERSION]) + len(header).to_bytes(2) + header
    return clear + crypto.encrypt(content_key, msgspec.json.encode(keys), _associated(clear))


def read_header(block: bytes) -> Header:
    try:
        return msgspec.json.decode(_clear_part(block)[_PREFIX_BYTES:], type=Header)
    except (ValueError, RecursionError) as error:
        raise _damaged() from error


def open_keystore(block: bytes, private_key: bytes) -> Keys | None:
    """None if `private_key` is no recipient's."""
    public_key, clear = crypto.public_key(private_key), _clear_part(block)
    for recipient in read_header(block).recipients:
        if recipient.public_key == public_key:
            try:
                content_key = crypto.unwrap(private_key, recipient.wrapped_key)
                body = crypto.decrypt(content_key, block[len(clear) :], _associated(clear))
                return msgspec.json.decode(body, type=Keys)
            except ValueError as error:
                raise _damaged() from error
    return None


def unlock_message(chain_id: int, contract: str, salt: bytes) -> dict[str, Any]:
    """The EIP-712 message behind an unlock key. Only the salt comes from the keystore."""
    return {
        "types": {
            "EIP712Domain": [
                {"name": "name", "type": "string"},
                {"name": "version", "type": "string"},
                {"name": "chainId", "type": "uint256"},
                {"name": "verifyingContract", "type": "address"},
            ],
            "Unlock": [{"name": "purpose", "type": "string"}, {"name": "salt", "type": "bytes32"}],
        },
        "primaryType": "Unlock",
        "domain": {
            "name": "Promus Keystore",
            "version": "1",
            "chainId": chain_id,
            "verifyingContract": contract,
        },
        "message": {"purpose": _UNLOCK_PURPOSE, "salt": f"0x{salt.hex()}"},
    }


def unlock_key(signature: bytes, salt: bytes) -> bytes:
    """The same key however a wallet writes `v`, and whichever of the two valid `s` it picks."""
    s = int.from_bytes(signature[32:64]) % crypto.CURVE_ORDER
    low_s = min(s, crypto.CURVE_ORDER - s).to_bytes(32)
    return crypto.derive_key(signature[:32] + low_s, salt, "unlock-key")


def _clear_part(block: bytes) -> bytes:
    if block[:1] != bytes([crypto.FORMAT_VERSION]):
        raise IdentityError("The keystore is in a format that is not known here. Upgrade Promus.")
    return block[: _PREFIX_BYTES + int.from_bytes(block[1:_PREFIX_BYTES])]


def _associated(clear: bytes) -> bytes:
    return clear + crypto.label("keystore")


def _damaged() -> IdentityError:
    return IdentityError("The token's keystore is not one that Promus wrote. Check the reference.")
