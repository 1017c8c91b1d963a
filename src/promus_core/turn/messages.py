"""Messages as they are stored and sent: Messages API JSON, encoded once."""

import enum
from collections.abc import Sequence

import attrs
import msgspec

from promus_core.brain import Block

BYTES_PER_TOKEN = 3  # on the low side, so that estimates err high

_TOKENS_PER_IMAGE = 1600
_THINKING = ("thinking", "redacted_thinking")


class Kind(enum.IntEnum):
    """The numbers are stored."""

    PROMPT = 0
    """From the principal: it begins a turn."""
    NOTE = 1
    """From Promus to the model, in the user's role."""
    CALLS = 2
    RESULTS = 3
    PAUSED = 4
    """The model's, to be continued."""
    ANSWER = 5


@attrs.frozen
class Message:
    kind: Kind
    body: bytes
    tokens: int
    has_thinking: bool = False

    @classmethod
    def of(cls, kind: Kind, content: Sequence[Block]) -> "Message":
        role = "assistant" if kind in (Kind.CALLS, Kind.PAUSED, Kind.ANSWER) else "user"
        body = msgspec.json.encode({"role": role, "content": content})
        pictures = _picture_sizes(content) if b'"base64"' in body else []
        tokens = (len(body) - sum(pictures)) // BYTES_PER_TOKEN + len(pictures) * _TOKENS_PER_IMAGE
        return cls(kind, body, tokens, any(block["type"] in _THINKING for block in content))

    @classmethod
    def of_text(cls, kind: Kind, text: str) -> "Message":
        return cls.of(kind, [{"type": "text", "text": text}])


def blocks_of(body: bytes) -> list[Block]:
    content: list[Block] = msgspec.json.decode(body)["content"]
    return content


def text_of(body: bytes) -> str:
    return "".join(block["text"] for block in blocks_of(body) if block["type"] == "text")


def result_text(block: Block) -> str:
    content = block["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "[image]") for part in content)


def without_thinking(body: bytes) -> bytes:
    kept = [block for block in blocks_of(body) if block["type"] not in _THINKING]
    content = kept or [{"type": "text", "text": "(continuing)"}]
    return msgspec.json.encode({"role": "assistant", "content": content})


def _picture_sizes(content: Sequence[Block]) -> list[int]:
    sizes = []
    for block in content:
        if block["type"] == "image":
            sizes.append(len(block["source"]["data"]))
        elif block["type"] == "tool_result" and not isinstance(block["content"], str):
            sizes += _picture_sizes(block["content"])
    return sizes
