"""OpenAI, through its Responses API. Nothing is stored there: reasoning comes back encrypted."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import msgspec

from promus_core.brain.models import ModelFacts
from promus_core.brain.openai_api import (
    OpenAiSdkBrain,
    OpenAiSdkReader,
    arguments_of,
    counted,
    reported,
    result_parts,
)
from promus_core.brain.protocol import Block, BrainEvent, ModelRequest, Usage
from promus_core.brain.reasoning import marked, take_apart
from promus_core.brain.streams import BrokenStream, ended_early
from promus_core.config import ModelConfig

_LEAST_OUTPUT = 16
_INCOMPLETE = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}


class OpenAIBrain(OpenAiSdkBrain):
    """What is not given comes from `OPENAI_API_KEY`, `_MODEL` and `_BASE_URL`.

    The options are those of `ClaudeBrain`.
    """

    _path = "/responses"

    def __init__(self, settings: ModelConfig | None = None, **options: Any) -> None:
        settings = attrs.evolve(settings or ModelConfig(), provider="openai")
        super().__init__(settings, **options)
        self._options: dict[str, Any] = {"model": self.model, "stream": True, "store": False}
        if self._facts.thinks:
            self._options["include"] = ["reasoning.encrypted_content"]
            if settings.thinking:
                self._options["reasoning"] = {"effort": "medium", "summary": "auto"}

    def _adapt(self, complaint: str) -> None:
        super()._adapt(complaint)
        if "reasoning summaries" in complaint and "reasoning" in self._options:
            self._options["reasoning"].pop("summary", None)  # only for verified organizations
        elif "unsupported" in complaint and "reasoning." in complaint:
            self._options.pop("reasoning", None)
        elif "encrypted content is not supported" in complaint:
            self._options.pop("include", None)

    def _encode(self, request: ModelRequest) -> bytes:
        room = min(max(request.max_output_tokens, _LEAST_OUTPUT), self._facts.largest_output)
        fields = {**self._options, "max_output_tokens": room, "instructions": request.system}
        if tools := msgspec.json.decode(request.tools):
            fields["tools"] = list(map(_declaration, tools))
        fields["input"] = [item for body in request.messages for item in self._items(body)]
        return msgspec.json.encode(fields)

    def _reader(self, body: bytes, emit: Callable[[BrainEvent], None]) -> "_ResponseBuilder":
        return _ResponseBuilder(self._maker, body, emit)

    def _items(self, body: bytes) -> Iterator[Block]:
        role, content, own = take_apart(body, self._maker)
        if role == "assistant":
            yield from _replayed(content, own["data"] if own else [])
            return
        for result in (block for block in content if block["type"] == "tool_result"):
            parts = list(map(self._part, result_parts(result)))
            is_text = all("text" in part for part in parts)
            output = "\n".join(part["text"] for part in parts) if is_text else parts
            yield {
                "type": "function_call_output",
                "call_id": result["tool_use_id"],
                "output": output,
            }
        if said := [self._part(block) for block in content if block["type"] != "tool_result"]:
            yield {"role": "user", "content": said}

    def _part(self, block: Block) -> Block:
        value, is_picture = self._text_or_picture(block)
        if is_picture:
            return {"type": "input_image", "image_url": value, "detail": "auto"}
        return {"type": "input_text", "text": value}


def _declaration(tool: Block) -> Block:
    # Strict is the default here, and it would make every optional argument required.
    described = {"name": tool["name"], "description": tool.get("description", "")}
    return {"type": "function", **described, "parameters": tool["input_schema"], "strict": False}


def _replayed(content: list[Block], outline: list[Block]) -> Iterator[Block]:
    """`outline` has an entry for each block: the reasoning before it, and its id and phase."""
    for position, block in enumerate(content):
        entry = outline[position] if position < len(outline) else {}
        entry = entry if entry.get("block") == block["type"] else {}
        yield from entry.get("reasoning", ())
        labels = entry.get("labels", {})
        if block["type"] == "tool_use":
            call = {"call_id": block["id"], "name": block["name"], "arguments": arguments_of(block)}
            yield {"type": "function_call", **call, **labels}
        elif "id" in labels:
            parts = [{"type": "output_text", "text": block["text"], "annotations": []}]
            message = {"type": "message", "role": "assistant", "status": "completed"}
            yield {**message, "content": parts, **labels}
        elif block["type"] == "text":
            yield {"role": "assistant", "content": block["text"], **labels}


class _ResponseBuilder(OpenAiSdkReader):
    def __init__(self, maker: str, body: bytes, emit: Callable[[BrainEvent], None]) -> None:
        super().__init__(maker, body, emit)
        self._items: dict[int, Block] = {}
        self._texts: dict[int, list[str]] = {}
        self._stop_reason: str | None = None
        self._refused = False
        self._tokens: dict[str, Any] | None = None

    def finish(self) -> tuple[list[Block], str]:
        if self._stop_reason is None:
            raise ended_early()
        stop_reason = "refusal" if self._refused else self._stop_reason
        content, outline, reasoning = [], [], []
        # An item's id is taken back only together with the reasoning that led to it.
        thoughts = [item for item in self._items.values() if item["type"] == "reasoning"]
        is_whole = all(item.get("encrypted_content") for item in thoughts)
        for index, item in self._items.items():
            if item["type"] == "reasoning" and is_whole:
                reasoning.append(item)
            elif block := self._block(index, item, is_final=stop_reason == "end_turn"):
                keys = ("id", "phase") if is_whole else ("phase",)
                labels = {key: item[key] for key in keys if item.get(key)}
                content.append(block)
                outline.append({"block": block["type"], "reasoning": reasoning, "labels": labels})
                reasoning = []
        if stop_reason == "end_turn" and any(block["type"] == "tool_use" for block in content):
            stop_reason = "tool_use"
        return [marked(self._maker, "".join(self._thoughts), outline), *content], stop_reason

    def usage(self, facts: ModelFacts) -> Usage:
        if not (tokens := self._tokens):
            return self._estimate(facts)
        details = tokens.get("input_tokens_details")
        return counted(facts, tokens["input_tokens"], tokens["output_tokens"], details)

    def _block(self, index: int, item: Block, *, is_final: bool) -> Block | None:
        if item["type"] == "function_call":
            if is_final and item.get("status", "completed") != "completed":
                raise BrokenStream("cut", "a tool call was not finished")
            return self._call(
                item["call_id"], item["name"], item["arguments"] if is_final else None
            )
        text = "".join(self._texts.get(index, ()))
        return {"type": "text", "text": text} if text.strip() else None

    def _apply(self, event: dict[str, Any]) -> None:
        match event["type"].removeprefix("response."):
            case "output_text.delta":
                self._texts.setdefault(event["output_index"], []).append(event["delta"])
                self._unsent_text.append(event["delta"])
                self._streamed += len(event["delta"])
            case "function_call_arguments.delta":
                self._streamed += len(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._think(event["delta"])
            case "reasoning_summary_part.added" if self._thoughts:
                self._think("\n\n")
            case "refusal.delta":
                self._refused = True
            case "output_item.added":  # its encrypted content may be partial until it is done
                unfinished = {"status": "in_progress", "encrypted_content": None}
                self._items[event["output_index"]] = event["item"] | unfinished
            case "output_item.done":
                self._items[event["output_index"]] = event["item"]
            case "completed" | "incomplete" | "failed" as outcome:
                self._end(outcome, event["response"])
            case "error":
                raise reported(event.get("error") or event)

    def _end(self, outcome: str, response: dict[str, Any]) -> None:
        self._tokens = response.get("usage")
        if outcome == "failed":
            raise reported(response.get("error") or "the response failed")
        if outcome == "completed":
            self._stop_reason = "end_turn"
        elif (reason := response["incomplete_details"]["reason"]) in _INCOMPLETE:
            self._stop_reason = _INCOMPLETE[reason]
        else:
            raise BrokenStream("cut", f"the response is incomplete ({reason})")
