"""What the turn loop asks of a model provider.

Messages and tools are JSON in the shape of Anthropic's Messages API, encoded once when they are
stored. A brain for another provider translates them.
"""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Protocol, TypeAlias

import attrs

from promus_core.errors import BrainError

Block: TypeAlias = dict[str, Any]


@attrs.frozen
class Usage:
    """Tokens, and their cost at list prices. `input_tokens` leaves out the cached ones."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: Decimal = Decimal(0)

    @property
    def total_tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.cost_usd + other.cost_usd,
        )


@attrs.frozen
class UsageOf(Usage):
    """The usage of a model other than the brain's own, such as its fallback."""

    model: str = attrs.field(kw_only=True)


@attrs.frozen
class TextDelta:
    """The next piece of the model's text."""

    text: str


@attrs.frozen
class ThinkingDelta:
    """The next piece of the model's reasoning."""

    text: str


@attrs.frozen
class Retrying:
    """The model starts its message again. Discard the text since the last tool event."""

    reason: str
    seconds: float = 0


BrainEvent: TypeAlias = TextDelta | ThinkingDelta | Retrying | Usage
"""`Usage` reports an attempt that was paid for but gave no completion."""


@attrs.frozen
class ModelRequest:
    system: str
    tools: bytes
    """A JSON array of `{name, description, input_schema}`."""
    messages: Sequence[bytes]
    """One JSON object for each message."""
    max_output_tokens: int


@attrs.frozen
class Completion:
    """One whole message from the model, with a stop reason as the Messages API names them."""

    content: list[Block]
    stop_reason: str
    usage: Usage = attrs.field(factory=Usage)

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if block["type"] == "text")


class Brain(Protocol):
    """A model provider. If it has `aclose`, a `Runtime` that built it calls that on exit."""

    @property
    def model(self) -> str: ...

    @property
    def context_window(self) -> int: ...

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        """Produce the next message, passing its pieces to `emit`, or raise `BrainError`."""
        ...


class BrainUnavailable(BrainError):
    """The same request may work later: an outage, or a key or bill that the operator must fix."""


class ContextOverflow(BrainError):
    """The request is too large for the model."""


class StaleThinking(BrainError):
    """The provider refuses reasoning blocks from earlier in the session."""
