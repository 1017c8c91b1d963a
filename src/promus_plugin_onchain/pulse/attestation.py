"""What an attester is asked, and how to supply one."""

from typing import Any, Protocol

import attrs


@attrs.frozen(kw_only=True)
class AttestationRequest:
    """The terms, with all that it takes to check both of their digests before signing."""

    typed_data: dict[str, Any]
    """The whole EIP-712 message."""
    reasoning: str
    action: bytes
    nonce: bytes
    block: bytes
    """The sealed reasoning, whose SHA-256 is the terms' `reasoningDigest`."""
    key: bytes


class Attester(Protocol):
    """A plugin offers one with `services.add(Attester, factory)`."""

    async def attest(self, request: AttestationRequest) -> bytes:
        """The signature of the terms' `attester`, a key or an ERC-1271 wallet. Raise to refuse."""
        ...
