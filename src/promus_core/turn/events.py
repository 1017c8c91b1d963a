"""What a turn yields, and how it ends."""

from typing import Any, Generic, TypeAlias, TypeVar

import attrs

from promus_core.brain import Retrying, TextDelta, ThinkingDelta, Usage
from promus_core.tools import ToolCall

T = TypeVar("T", covariant=True)


@attrs.frozen
class Reply(Generic[T]):
    """The model's last message in a turn, and what the whole turn used."""

    text: str
    session: str
    usage: Usage
    steps: int
    output: T
    """The validated answer, if `output` was given; else None."""
    truncated: bool = False
    """The text was cut off at `brain.max_output_tokens`."""


@attrs.frozen
class ToolStarted:
    """A call is on its way through the gate."""

    call: ToolCall


@attrs.frozen
class ToolFinished:
    """`result` is the text that the model gets. A refused call is not `ok`."""

    call: ToolCall
    ok: bool
    result: str


@attrs.frozen
class Compacted:
    """Older messages were folded into a summary."""

    messages: int


@attrs.frozen
class TurnFinished:
    """The last event of a turn that did not fail."""

    reply: Reply[Any]


Event: TypeAlias = (
    TextDelta | ThinkingDelta | Retrying | ToolStarted | ToolFinished | Compacted | TurnFinished
)
