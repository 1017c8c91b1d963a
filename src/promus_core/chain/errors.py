"""The kinds of `ChainError` that callers act on."""

from collections.abc import Mapping
from typing import Any

from promus_core.errors import ChainError


class Unreachable(ChainError):
    """No usable answer came, so the node may or may not have acted on the request."""


class RateLimited(Unreachable):
    """The endpoint wants fewer requests."""


class RpcError(ChainError):
    """The node answered with an error."""

    def __init__(self, message: str, *, code: object, reason: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.data = data

    def says(self, *phrases: str) -> bool:
        """Nodes agree on words, more or less, but not on codes."""
        reason = self.reason.lower()
        return any(phrase in reason for phrase in phrases)


class Reverted(ChainError):
    """A contract refused a call.

    `name` is one of its custom errors, or "Error" (with a `message`), "Panic" (with a `code`), or
    None if the reason is unknown. `transaction` is a hash if the call was mined, and so cost a fee.
    """

    def __init__(
        self,
        message: str,
        *,
        name: str | None = None,
        arguments: Mapping[str, Any] | None = None,
        data: bytes = b"",
        transaction: str | None = None,
    ) -> None:
        super().__init__(message)
        self.name = name
        self.arguments = dict(arguments or {})
        self.data = data
        self.transaction = transaction


class NotDeployed(ChainError):
    """There is no code at a contract's address."""
