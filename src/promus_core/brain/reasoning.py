"""Reasoning that only its maker can read.

Claude's is stored as Claude sent it. Any other is one `thinking` block at the head of its message,
so the session drops it like Claude's when the model changes, and a glance at the message's first
bytes tells it apart.
"""

from typing import Any

import msgspec

from promus_core.brain.protocol import Block

MARKED = b'{"role":"assistant","content":[{"type":"thinking","made_by":'


def marked(maker: str, text: str, data: object) -> Block:
    return {"type": "thinking", "made_by": maker, "thinking": text, "data": data}


def is_reasoning(block: Block) -> bool:
    return block["type"] in ("thinking", "redacted_thinking")


def take_apart(body: bytes, maker: str | None) -> tuple[str, list[Block], Block | None]:
    """A message's role, its content without any reasoning, and the reasoning if it is `maker`'s."""
    message: dict[str, Any] = msgspec.json.decode(body)
    head = message["content"][0]
    own = head if maker and head.get("made_by") == maker else None
    content = [block for block in message["content"] if not is_reasoning(block)]
    return message["role"], content or [{"type": "text", "text": "(continuing)"}], own


def without_marked(body: bytes) -> bytes:
    role, content, _ = take_apart(body, None)
    return msgspec.json.encode({"role": role, "content": content})
