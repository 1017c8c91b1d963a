"""What Pulse raises of its own."""

from promus_core import PromusError


class PulseError(PromusError):
    """A commitment or a trade cannot be made, kept or checked."""


class SwapFailed(PulseError):
    """The commitment stands, and `retry` is the command that tries its swap again."""

    def __init__(self, message: str, *, id: int, retry: str, closes_at: int) -> None:
        super().__init__(message)
        self.id = id
        self.retry = retry
        self.closes_at = closes_at
