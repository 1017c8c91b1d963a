"""One block that seals a value for a few public keys: a keystore, or a handover's bundle."""

from collections.abc import Iterable
from typing import Annotated, Generic, TypeVar

import attrs
import msgspec

from promus_core import crypto
from promus_core.errors import IdentityError

T = TypeVar("T")

UNLOCK, RECOVERY = "unlock", "recovery"

_PREFIX_BYTES = 3  # the version, and the header's length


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


@attrs.frozen
class Envelope(Generic[T]):
    """`name` is bound into each block, so that one kind cannot pass for another."""

    name: str
    shape: type[T]

    def seal(self, value: T, salt: bytes, recipients: Iterable[tuple[str, bytes]]) -> bytes:
        """`recipients` are pairs of a kind and a public key."""
        content_key = crypto.new_key()
        wrapped = (Recipient(kind, key, crypto.wrap(key, content_key)) for kind, key in recipients)
        header = msgspec.json.encode(Header(salt, tuple(wrapped)))
        clear = bytes([crypto.FORMAT_VERSION]) + len(header).to_bytes(2) + header
        associated = clear + crypto.label(self.name)
        return clear + crypto.encrypt(content_key, msgspec.json.encode(value), associated)

    def header(self, block: bytes) -> Header:
        try:
            return msgspec.json.decode(self._clear_part(block)[_PREFIX_BYTES:], type=Header)
        except (ValueError, RecursionError) as error:
            raise self._damaged() from error

    def open(self, block: bytes, private_key: bytes) -> T | None:
        """None if `private_key` is no recipient's."""
        public_key, clear = crypto.public_key(private_key), self._clear_part(block)
        associated = clear + crypto.label(self.name)
        for recipient in self.header(block).recipients:
            if recipient.public_key == public_key:
                try:
                    content_key = crypto.unwrap(private_key, recipient.wrapped_key)
                    body = crypto.decrypt(content_key, block[len(clear) :], associated)
                    return msgspec.json.decode(body, type=self.shape)
                except (ValueError, RecursionError) as error:
                    raise self._damaged() from error
        return None

    def _clear_part(self, block: bytes) -> bytes:
        if block[:1] != bytes([crypto.FORMAT_VERSION]):
            raise IdentityError(
                f"The {self.name} is in a format that is not known here. Upgrade Promus."
            )
        return block[: _PREFIX_BYTES + int.from_bytes(block[1:_PREFIX_BYTES])]

    def _damaged(self) -> IdentityError:
        return IdentityError(
            f"The token's {self.name} is not one that Promus wrote. Check the reference."
        )
