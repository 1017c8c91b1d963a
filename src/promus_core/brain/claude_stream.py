"""Builds a message from the Messages API's event stream."""

from collections.abc import Callable
from typing import Any

from promus_core.brain.models import ModelFacts
from promus_core.brain.protocol import Block, BrainEvent, Usage
from promus_core.brain.streams import (
    CHARACTERS_PER_TOKEN,
    BrokenStream,
    StreamReader,
    ended_early,
    whole_input,
)


class MessageBuilder(StreamReader):
    def __init__(self, emit: Callable[[BrainEvent], None]) -> None:
        super().__init__(emit)
        self._blocks: dict[int, Block] = {}
        self._pieces: dict[int, list[str]] = {}
        self._tokens: dict[str, Any] = {}
        self._stop_reason: str | None = None

    def finish(self) -> tuple[list[Block], str]:
        if self._stop_reason is None:
            raise ended_early()
        for index, block in self._blocks.items():
            joined = "".join(self._pieces[index])
            if block["type"] in ("text", "thinking"):
                block[block["type"]] = block.get(block["type"], "") + joined
            elif joined and self._stop_reason in ("tool_use", "pause_turn"):
                block["input"] = whole_input(joined)
        return list(self._blocks.values()), self._stop_reason

    def usage(self, facts: ModelFacts) -> Usage:
        output = self._tokens.get("output_tokens", 0)
        if self._stop_reason is None:  # the true count comes last, so estimate what was streamed
            streamed = sum(len(piece) for pieces in self._pieces.values() for piece in pieces)
            output += streamed // CHARACTERS_PER_TOKEN
        return facts.usage(
            self._tokens.get("input_tokens", 0),
            output,
            self._tokens.get("cache_read_input_tokens", 0),
            self._tokens.get("cache_creation_input_tokens", 0),
        )

    def _apply(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                self._pieces[event["index"]] = []
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                self._count(event.get("usage"))
            case "error":
                raise BrokenStream(event["error"]["type"], event["error"]["message"])

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        match delta["type"]:
            case "text_delta":
                self._pieces[index].append(delta["text"])
                self._unsent_text.append(delta["text"])
            case "input_json_delta":
                self._pieces[index].append(delta["partial_json"])
            case "thinking_delta":
                self._pieces[index].append(delta["thinking"])
                self._send_thinking(delta["thinking"])
            case "signature_delta":
                self._blocks[index]["signature"] = delta["signature"]

    def _count(self, usage: dict[str, Any] | None) -> None:
        self._tokens.update({name: count for name, count in (usage or {}).items() if count})
