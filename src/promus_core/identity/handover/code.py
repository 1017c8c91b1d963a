"""The code with which a receiver asks for an agent: a public key to seal it to, signed."""

import base64
import re
import struct
from typing import Any, Self

import attrs

from promus_core import crypto
from promus_core.chain import Chain, Ref, from_hex, parse_address, to_hex
from promus_core.errors import ConfigError, IdentityError
from promus_core.identity.envelope import RECOVERY, UNLOCK
from promus_core.identity.signatures import is_signed_by, typed_message

NO_SALT = bytes(32)

_PREFIX = "promus1"
_LONGEST = 20_000
_LAYOUT = struct.Struct(">Q20sQ20s32s33sQ")
_NOISE = re.compile(r"[\s'\"`>\ufeff]")  # what mail and chat programs add
_PURPOSE = "Ask to receive this Promus agent. This signature moves no token and no money."


@attrs.frozen
class HandoverCode:
    """`public_key` is the unlock key's for `salt`, or with `NO_SALT` a recovery code's."""

    ref: Ref
    receiver: str
    salt: bytes
    public_key: bytes
    expires: int
    signature: bytes = b""

    def __str__(self) -> str:
        ref = self.ref
        whose = (ref.chain_id, from_hex(ref.contract), ref.token, from_hex(self.receiver))
        packed = _LAYOUT.pack(*whose, self.salt, self.public_key, self.expires) + self.signature
        return _PREFIX + base64.b32encode(packed).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> Self:
        letters = _NOISE.sub("", text[:_LONGEST]).lower()
        try:
            if len(text) > _LONGEST or not letters.startswith(_PREFIX):
                raise ValueError("no code")
            body = letters.removeprefix(_PREFIX)
            packed = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)
            chain_id, contract, token, receiver, salt, key, expires = _LAYOUT.unpack_from(packed)
            crypto.check_public_key(key)
        except (ValueError, struct.error):
            raise ConfigError(
                f"That is not a whole handover code. Copy all that `promus handover request` "
                f"printed, from {_PREFIX} on."
            ) from None
        ref, signature = Ref(chain_id, to_hex(contract), token), packed[_LAYOUT.size :]
        return cls(ref, parse_address(to_hex(receiver)), salt, key, expires, signature)

    @property
    def recipient(self) -> tuple[str, bytes]:
        return RECOVERY if self.salt == NO_SALT else UNLOCK, self.public_key

    @property
    def message(self) -> dict[str, Any]:
        fields: dict[str, tuple[str, object]] = {
            "purpose": ("string", _PURPOSE),
            "agentId": ("uint256", self.ref.token),
            "receiver": ("address", self.receiver),
            "salt": ("bytes32", to_hex(self.salt)),
            "publicKey": ("bytes", to_hex(self.public_key)),
            "expires": ("uint64", self.expires),
        }
        ref = self.ref
        return typed_message("Promus Handover", ref.chain_id, ref.contract, "Request", fields)

    async def verify(self, chain: Chain, now: int) -> None:
        if not await is_signed_by(chain, self.receiver, self.message, self.signature):
            raise IdentityError(
                f"The code does not bear the signature of {self.receiver} for {self.ref}. "
                "It was changed or cut short: ask the receiver for it again."
            )
        if self.expires < now:
            raise IdentityError("The code has expired. Ask the receiver for a new one.")
