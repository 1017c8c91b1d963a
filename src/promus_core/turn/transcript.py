"""A session as people read it."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import attrs
import msgspec

from promus_core.tools import dotted_name
from promus_core.turn.messages import Kind, blocks_of, result_text

_ROLES = {Kind.PROMPT: "user", Kind.NOTE: "runtime"}


@attrs.frozen
class TranscriptLine:
    """`role` is "user", "assistant", "tool_call", "tool_result" or "runtime"."""

    at: float
    role: str
    text: str
    withdrawn: bool = False
    """It was rewound, or its turn failed, so the model no longer sees it."""

    @property
    def speaker(self) -> str:
        return self.role.replace("_", " ").capitalize() + " (taken back)" * self.withdrawn


def lines_of(at: float, kind: Kind, body: bytes, withdrawn: bool) -> Iterator[TranscriptLine]:
    for block in blocks_of(body):
        if block["type"] in ("text", "image"):
            role, text = _ROLES.get(kind, "assistant"), block.get("text", "[image]")
        elif block["type"] == "tool_use":
            role = "tool_call"
            text = f"{dotted_name(block['name'])} {msgspec.json.encode(block['input']).decode()}"
        elif block["type"] == "tool_result":
            role, text = "tool_result", result_text(block)
        else:
            continue
        yield TranscriptLine(at, role, text, bool(withdrawn))


def as_markdown(name: str, lines: Iterable[TranscriptLine]) -> str:
    """Tools' text is fenced, so that it cannot pose as a speaker."""
    parts = [f"# Session {name}"]
    for line in lines:
        text = line.text
        if line.role.startswith("tool_"):
            fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
            text = f"{fence}\n{text}\n{fence}"
        at = datetime.fromtimestamp(line.at, UTC)
        parts.append(f"## {line.speaker}, {at:%Y-%m-%d %H:%M:%S} UTC\n\n{text}")
    return "\n\n".join(parts) + "\n"
