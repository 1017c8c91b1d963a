"""An agent's keys, and the block that seals them for those who may unlock it."""

from typing import Any, Self

import attrs

from promus_core import crypto
from promus_core.identity.envelope import Envelope
from promus_core.identity.signatures import typed_message

_UNLOCK_PURPOSE = (
    "Unlock a Promus agent. Whoever gets this signature can read its memory and spend from its "
    "wallet. Sign it only for Promus on your own machine."
)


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

    def rotated(self) -> Self:
        """All new. The old ones are kept to read history and old messages, and to sweep wallets."""
        current = attrs.asdict(self, filter=lambda field, _: field.name != "retired")
        retired = {name: [*self.retired.get(name, ()), key] for name, key in current.items()}
        return attrs.evolve(self.generate(), retired=retired)

    def cipher(self, slot: str) -> crypto.BlockCipher:
        key = {"agent": self.agent, "user": self.user}[slot]
        return crypto.BlockCipher(slot, key, self.retired.get(slot, ()))


KEYSTORE = Envelope("keystore", Keys)


def unlock_message(chain_id: int, contract: str, salt: bytes) -> dict[str, Any]:
    """The EIP-712 message behind an unlock key. Only the salt comes from the keystore."""
    fields = {"purpose": ("string", _UNLOCK_PURPOSE), "salt": ("bytes32", f"0x{salt.hex()}")}
    return typed_message("Promus Keystore", chain_id, contract, "Unlock", fields)


def unlock_key(signature: bytes, salt: bytes) -> bytes:
    """The same key however a wallet writes `v`, and whichever of the two valid `s` it picks."""
    s = int.from_bytes(signature[32:64]) % crypto.CURVE_ORDER
    low_s = min(s, crypto.CURVE_ORDER - s).to_bytes(32)
    return crypto.derive_key(signature[:32] + low_s, salt, "unlock-key")
