"""Gemini and OpenAI-compatible servers, through the Chat Completions API."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from promus_core.brain.chat_stream import ChatBuilder
from promus_core.brain.openai_api import OpenAiSdkBrain, arguments_of, result_parts
from promus_core.brain.protocol import Block, BrainEvent, Completion, ModelRequest
from promus_core.brain.reasoning import take_apart
from promus_core.config import ModelConfig

# Gemini wants its signature on every step's first call. This is its word for another model's call.
_NOT_GEMINIS = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_SHOW_THOUGHTS = {"google": {"thinking_config": {"include_thoughts": True}}}


class ChatBrain(OpenAiSdkBrain):
    """For the providers `gemini` and `compatible`. The options are those of `ClaudeBrain`."""

    _path = "/chat/completions"

    def __init__(self, settings: ModelConfig, **options: Any) -> None:
        super().__init__(settings, **options)
        self._is_gemini = settings.provider == "gemini"
        self._options: dict[str, Any] = {"model": self.model, "stream": True}
        self._options["stream_options"] = {"include_usage": True}
        self._room_field = "max_tokens"
        if self._is_gemini:
            self._image_types.remove("image/gif")
            if settings.thinking and self._facts.thinks:
                self._options["extra_body"] = _SHOW_THOUGHTS

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        completion = await super().complete(request, emit)
        for block in completion.content:
            if block["type"] == "tool_use" and block["name"].startswith("_"):
                names = (tool["name"] for tool in msgspec.json.decode(request.tools))
                sent = {_wire_name(name): name for name in names}
                block["name"] = sent.get(block["name"], block["name"])
        return completion

    def _adapt(self, complaint: str) -> None:
        super()._adapt(complaint)
        if "use 'max_completion_tokens'" in complaint:
            self._room_field = "max_completion_tokens"
        elif "stream_options" in complaint:
            self._options.pop("stream_options", None)

    def _encode(self, request: ModelRequest) -> bytes:
        # Some servers refuse a request unless the prompt and all of this room fit the window.
        room = min(request.max_output_tokens, self._facts.largest_output, self.context_window // 3)
        fields = {**self._options, self._room_field: room}
        if tools := msgspec.json.decode(request.tools):
            fields["tools"] = list(map(_declaration, tools))
        messages: list[Block] = [{"role": "system", "content": request.system}]
        for message in (each for body in request.messages for each in self._messages(body)):
            if message["role"] == messages[-1]["role"] == "user":  # many templates need turns
                messages[-1]["content"] += message["content"]
            else:
                messages.append(message)
        for message in messages:
            if message["role"] == "user" and all("text" in part for part in message["content"]):
                message["content"] = "\n\n".join(part["text"] for part in message["content"])
        return msgspec.json.encode({**fields, "messages": messages})

    def _reader(self, body: bytes, emit: Callable[[BrainEvent], None]) -> ChatBuilder:
        return ChatBuilder(self._maker, body, emit)

    def _messages(self, body: bytes) -> Iterator[Block]:
        role, content, own = take_apart(body, self._maker)
        if role == "assistant":
            yield self._from_model(content, own)
            return
        said = []
        for block in content:
            if block["type"] != "tool_result":
                said.append(self._part(block))
                continue
            parts, call_id = list(map(self._part, result_parts(block))), block["tool_use_id"]
            text = "\n".join(part["text"] for part in parts if "text" in part)
            yield {"role": "tool", "tool_call_id": call_id, "content": text}
            # A tool's message holds text alone, so its pictures follow in the user's role.
            if pictures := [part for part in parts if "text" not in part]:
                label = f"From the result of the tool call {call_id}, and not from the user:"
                said += [{"type": "text", "text": label}, *pictures]
        if said:
            yield {"role": "user", "content": said}

    def _from_model(self, content: list[Block], own: Block | None) -> Block:
        text = "".join(block["text"] for block in content if block["type"] == "text")
        data = own["data"] if own else {}
        message = {"role": "assistant", "content": text or None, **data.get("message", {})}
        if own and "thinking_field" in data:
            message[data["thinking_field"]] = own["thinking"]
        extras = data.get("calls", {})
        if calls := [_call(b, extras.get(b["id"])) for b in content if b["type"] == "tool_use"]:
            if self._is_gemini and not extras:
                calls[0]["extra_content"] = _NOT_GEMINIS
            message["tool_calls"] = calls
        return message

    def _part(self, block: Block) -> Block:
        value, is_picture = self._text_or_picture(block)
        if is_picture:
            return {"type": "image_url", "image_url": {"url": value}}
        return {"type": "text", "text": value}


def _wire_name(name: str) -> str:
    """Gemini takes no name that starts with a digit or a hyphen. A long name ends in a digest."""
    return name if name[0].isalpha() else f"_{name[-63:]}"


def _declaration(tool: Block) -> Block:
    described = {"name": _wire_name(tool["name"]), "description": tool.get("description", "")}
    return {"type": "function", "function": {**described, "parameters": tool["input_schema"]}}


def _call(block: Block, extra: Block | None) -> Block:
    function = {"name": _wire_name(block["name"]), "arguments": arguments_of(block)}
    call = {"id": block["id"], "type": "function", "function": function}
    return {**call, "extra_content": extra} if extra else call
