"""Builds a message from Chat Completions chunks, in the dialects that servers really speak."""

from collections.abc import Callable
from typing import Any

import attrs

from promus_core.brain.models import ModelFacts
from promus_core.brain.openai_api import OpenAiSdkReader, counted, reported
from promus_core.brain.protocol import Block, BrainEvent, Usage
from promus_core.brain.reasoning import marked
from promus_core.brain.streams import BrokenStream, ended_early

_STOP_REASONS = {
    "stop": "end_turn",  # also after calls, from Gemini and Ollama
    "eos": "end_turn",
    "tool_calls": "end_turn",
    "length": "max_tokens",
    "content_filter": "refusal",
    "function_call_filter": "schema_enforcement_failed",
}


@attrs.define
class _Call:
    id: str | None
    name: str = ""
    arguments: list[str] = attrs.field(factory=list)
    extra: Block | None = None


class ChatBuilder(OpenAiSdkReader):
    def __init__(self, maker: str, body: bytes, emit: Callable[[BrainEvent], None]) -> None:
        super().__init__(maker, body, emit)
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._open_calls: dict[int | None, _Call] = {}
        self._echo: dict[str, Any] = {}
        """The fields of the message that go back as they came."""
        self._kept: dict[str, Any] = {}
        self._finish_reason: str | None = None
        self._tokens: dict[str, Any] | None = None

    def finish(self) -> tuple[list[Block], str]:
        if self._finish_reason is None:
            raise ended_early()
        stop_reason = _STOP_REASONS.get(self._finish_reason.partition(":")[0].lower())
        if stop_reason is None:
            raise BrokenStream("cut", f"the server stopped it ({self._finish_reason})")
        if self._calls and stop_reason == "end_turn":
            stop_reason = "tool_use"
        content: list[Block] = [{"type": "text", "text": "".join(self._text)}]
        for call in self._calls:
            arguments = "".join(call.arguments) if stop_reason == "tool_use" else None
            content.append(self._call(call.id, call.name, arguments))
            if call.extra:
                self._kept.setdefault("calls", {})[content[-1]["id"]] = call.extra
        if self._echo:
            self._kept["message"] = self._echo
        if self._kept or self._thoughts:
            content.insert(0, marked(self._maker, "".join(self._thoughts), self._kept))
        return content, stop_reason

    def usage(self, facts: ModelFacts) -> Usage:
        if not (tokens := self._tokens) or not (read := tokens.get("prompt_tokens")):
            return self._estimate(facts)
        # Gemini bills its thinking, but counts it only in the total.
        written = max(
            tokens.get("completion_tokens") or 0, (tokens.get("total_tokens") or 0) - read
        )
        return counted(facts, read, written, tokens.get("prompt_tokens_details"))

    def _apply(self, event: dict[str, Any]) -> None:
        if event.get("error"):
            raise reported(event["error"])
        self._tokens = event.get("usage") or self._tokens
        for choice in event.get("choices") or ():
            self._extend(choice.get("delta") or {})
            self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def _extend(self, delta: dict[str, Any]) -> None:
        if field := next(
            (key for key in ("reasoning_content", "reasoning") if delta.get(key)), None
        ):
            self._kept["thinking_field"] = field
            self._think(delta[field])
        for detail in delta.get("reasoning_details") or ():
            self._keep_detail(detail)
        google = (delta.get("extra_content") or {}).get("google", {})
        if "thought_signature" in google:
            self._echo["extra_content"] = {
                "google": {"thought_signature": google["thought_signature"]}
            }
        text = delta.get("content") or ""
        if google.get("thought"):
            self._think(text.removeprefix("<thought>").removesuffix("</thought>"))
        elif text := text.removeprefix("</thought>") if self._thoughts and not self._text else text:
            self._text.append(text)
            self._unsent_text.append(text)
            self._streamed += len(text)
        for piece in delta.get("tool_calls") or ():
            self._extend_call(piece)

    def _extend_call(self, piece: dict[str, Any]) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        call = self._open_calls.get(index)
        # Gemini sends each call whole and with no index, and older Ollama gives all the index 0.
        is_another = call and (index is None or (piece.get("id") or call.id) != call.id)
        if call is None or (is_another and call.name and function.get("name")):
            call = self._open_calls[index] = _Call(piece.get("id"))
            self._calls.append(call)
        call.name = function.get("name") or call.name
        call.extra = piece.get("extra_content") or call.extra
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            raise TypeError("a call's arguments are not text")
        call.arguments.append(arguments)
        self._streamed += len(arguments)

    def _keep_detail(self, detail: Block) -> None:
        """OpenRouter streams a signed piece of reasoning in parts, and wants it back whole."""
        details: list[Block] = self._echo.setdefault("reasoning_details", [])
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        if key and details and all(details[-1].get(k) == detail.get(k) for k in ("type", "index")):
            joined = (details[-1].get(key) or "") + (detail.get(key) or "")
            details[-1] |= {name: value for name, value in detail.items() if value} | {key: joined}
        else:
            details.append(detail)
