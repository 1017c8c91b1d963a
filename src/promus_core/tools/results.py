"""What a tool returns, as content that a model API accepts."""

import base64
from typing import Any

import attrs
import msgspec

from promus_core.brain import Block
from promus_core.errors import ToolError

MAX_RESULT_CHARACTERS = 50_000
MAX_IMAGE_BYTES = 3_750_000  # 5 MB as base64, the strictest provider's limit

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_TAIL_CHARACTERS = 5_000


@attrs.frozen
class Image:
    """A picture for the model. A tool returns one, or a list of pictures and strings."""

    data: bytes = attrs.field(repr=False)
    media_type: str

    def __attrs_post_init__(self) -> None:
        if self.media_type not in _IMAGE_TYPES:
            raise ToolError(f"{self.media_type} cannot be shown. Use PNG, JPEG, GIF or WebP.")
        if len(self.data) > MAX_IMAGE_BYTES:
            raise ToolError(f"The image is over {MAX_IMAGE_BYTES:,} bytes. Scale it down.")

    def as_block(self) -> Block:
        data = base64.b64encode(self.data).decode()
        source = {"type": "base64", "media_type": self.media_type, "data": data}
        return {"type": "image", "source": source}


@attrs.frozen
class ToolResult:
    ok: bool
    text: str
    images: tuple[Image, ...] = ()

    @classmethod
    def of(cls, value: object) -> "ToolResult":
        parts = value if isinstance(value, list | tuple) else [value]
        if images := tuple(part for part in parts if isinstance(part, Image)):
            text = "\n".join(_as_text(part) for part in parts if not isinstance(part, Image))
            return cls(True, _fit(text or "The image follows."), images)
        return cls(True, _fit(_as_text(value)))

    @classmethod
    def failure(cls, message: str) -> "ToolResult":
        return cls(False, _fit(message))

    def as_block(self, call_id: str) -> Block:
        block: Block = {"type": "tool_result", "tool_use_id": call_id, "content": self.text}
        if self.images:
            pictures = [image.as_block() for image in self.images]
            block["content"] = [{"type": "text", "text": self.text}, *pictures]
        if not self.ok:
            block["is_error"] = True
        return block


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "Done." if value is None else msgspec.json.encode(value, enc_hook=_plain).decode()


def _plain(value: Any) -> object:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _fit(text: str) -> str:
    if (excess := len(text) - MAX_RESULT_CHARACTERS) > 0:
        head, tail = text[: MAX_RESULT_CHARACTERS - _TAIL_CHARACTERS], text[-_TAIL_CHARACTERS:]
        text = f"{head}\n[truncated: {excess:,} of {len(text):,} characters left out]\n{tail}"
    # File names can carry lone surrogates, which JSON cannot.
    return text.encode(errors="replace").decode() if text.strip() else "(no output)"
