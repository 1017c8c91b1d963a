"""A turn's request and events as JSON."""

from decimal import Decimal
from typing import Any

import msgspec

from promus_core.brain import Retrying, TextDelta, ThinkingDelta
from promus_core.config import ApprovalMode
from promus_core.gateway.client import Message
from promus_core.tools import Mode
from promus_core.turn import Compacted, Event, ToolFinished, ToolStarted, TurnFinished


class Picture(msgspec.Struct, forbid_unknown_fields=True):
    data: bytes
    media_type: str


class TurnBody(msgspec.Struct, forbid_unknown_fields=True):
    """`attended` says that the caller will answer approvals, and show notices."""

    text: str
    session: str | None = None
    images: list[Picture] = []
    max_usd: Decimal | None = None
    tools: list[str] | None = None
    folder: str | None = None
    approvals: ApprovalMode | None = None
    mode: Mode = "accept-edits"
    attended: bool = False


def as_message(event: Event) -> Message:
    match event:
        case TextDelta(text):
            return {"type": "text", "text": text}
        case ThinkingDelta(text):
            return {"type": "thinking", "text": text}
        case Retrying(reason):
            return {"type": "retrying", "reason": reason}
        case ToolStarted(call):
            return {
                "type": "tool_started",
                "id": call.id,
                "tool": call.name,
                "arguments": call.arguments,
            }
        case ToolFinished(call, ok, result):
            return {
                "type": "tool_finished",
                "id": call.id,
                "tool": call.name,
                "ok": ok,
                "result": result,
            }
        case Compacted(messages):
            return {"type": "compacted", "messages": messages}
        case TurnFinished(reply):
            return {
                "type": "finished",
                "text": reply.text,
                "session": reply.session,
                "usage": plain(reply.usage),
                "truncated": reply.truncated,
            }


def for_a_guest(message: Message) -> Message | None:
    """Reasoning, tools' results and the causes of faults may quote what is not the guest's."""
    if message["type"] == "retrying":
        return {**message, "reason": "The answer starts again."}
    return message if message["type"] in ("started", "text", "finished", "failed") else None


def plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)
