"""Reads a stream of server-sent events.

The SDKs' own decoders make a pydantic object of each event, which doubles the cost of a step, and
complete cut-off tool input into arguments that look valid.
"""

import abc
from collections.abc import Callable
from typing import Any

import msgspec

from promus_core.brain.models import ModelFacts
from promus_core.brain.protocol import Block, BrainEvent, TextDelta, ThinkingDelta, Usage

CHARACTERS_PER_TOKEN = 3

decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class BrokenStream(Exception):
    """The stream reported an error, or ended before its message did."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class StreamReader(abc.ABC):
    def __init__(self, emit: Callable[[BrainEvent], None]) -> None:
        self._emit = emit
        self._unfinished_line: list[bytes] = []
        self._unsent_text: list[str] = []

    def feed(self, chunk: bytes) -> None:
        self._unfinished_line.append(chunk)
        if b"\n" not in chunk:
            return
        *lines, rest = b"".join(self._unfinished_line).split(b"\n")
        self._unfinished_line = [rest]
        try:
            for line in lines:
                if line.startswith(b"data:") and b"[DONE]" not in line[:12]:
                    self._apply(decode_object(line[5:]))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BrokenStream("malformed", f"a malformed event ({error!r})") from error
        finally:
            self._send_text()

    @abc.abstractmethod
    def finish(self) -> tuple[list[Block], str]:
        """The content and the stop reason. Tool input is read only if the model asked for tools."""

    @abc.abstractmethod
    def usage(self, facts: ModelFacts) -> Usage:
        """As the provider counted it, or an estimate if the stream ended before the count."""

    @abc.abstractmethod
    def _apply(self, event: dict[str, Any]) -> None: ...

    def _send_thinking(self, text: str) -> None:
        self._send_text()
        self._emit(ThinkingDelta(text))

    def _send_text(self) -> None:
        # Deltas that arrived together go out as one event.
        if self._unsent_text:
            self._emit(TextDelta("".join(self._unsent_text)))
            self._unsent_text.clear()


def ended_early() -> BrokenStream:
    return BrokenStream("cut", "the stream ended before the message did")


def whole_input(text: str) -> dict[str, Any]:
    try:
        return decode_object(text)
    except ValueError as error:
        raise BrokenStream("cut", "a tool call's input was not whole") from error
