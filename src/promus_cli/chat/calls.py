"""How a tool call, an edit and a request for approval look."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from rich.text import Text

from promus_cli.chat.painter import Painter
from promus_cli.chat.text import clipped, counted, one_line
from promus_core import OPERATOR, ApprovalRequest
from promus_core.unseen import spelled_out

_TELLING = ("command", "code", "pattern", "glob", "path", "url", "query")
_DIFF_ROWS = 40
_COMPARED_LINES = 2000  # beyond it, difflib can take seconds
_COMPARED_BYTES = 1 << 20
_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def call_line(
    painter: Painter, tool: str, arguments: object, mark: str, style: str, outcome: str = ""
) -> str:
    """One row. A failure's reason gets rows of its own if it does not fit."""
    room = painter.width - 2
    name, subject = clipped(one_line(tool), room), _subject(arguments)
    lines = outcome.strip().splitlines()
    failed = style == "red"
    brief = one_line(outcome) if failed or len(lines) < 2 else counted(len(lines), "line")
    head = clipped(f"{name} {subject}".rstrip(), room - min(len(brief) + 3, 12) * bool(brief))
    row = Text.assemble((head[: len(name)], "bold"), head[len(name) :])
    if failed and len(head) + len(brief) + 3 > room:
        return painter.paint(row, f"{mark} ", style) + painter.words(brief[:300], "dim")
    row.append(f" · {brief}" * bool(brief), "dim")
    row.truncate(room, overflow="ellipsis")
    return painter.paint(row, f"{mark} ", style)


def edit_rows(painter: Painter, before: str, after: str) -> str:
    lines = list(_diff(before, after, context=2))
    rows = [(clipped(line, 400), _COLOURS.get(line[:1], "dim")) for line in lines[:_DIFF_ROWS]]
    if len(lines) > _DIFF_ROWS:
        rows.append((f"… {counted(len(lines) - _DIFF_ROWS, 'more line')}", "dim"))
    return painter.verbatim(rows, "  ", "") if rows else ""


def request_rows(painter: Painter, request: ApprovalRequest, *, is_local: bool) -> str:
    """All of the request, never cut. The model's part is behind a bar."""
    lines = [(spelled_out(text), style) for text, style in _request_lines(request, is_local)]
    notes = [(f"Asked because {request.reason.rstrip('.')}.", "")]
    if request.principal != OPERATOR:
        notes.append((f"It is for {request.principal.key}, not for you.", "bold"))
    if request.danger:
        notes.append((f"Dangerous: {request.danger}", "bold red"))
    if request.covers:
        notes.append((f"Session and always cover {request.covers}.", "dim"))
    body = painter.verbatim(lines, "┃ ", "yellow")
    if (height := body.count("\n")) > _DIFF_ROWS // 4:
        notes.append((f"The request is {height:,} rows long. Read it from its start.", "bold"))
    title = painter.words(f"Approval: {one_line(request.tool)}", "bold yellow", "┏ ")
    ending = Text("\n").join(Text(spelled_out(one_line(text)), style) for text, style in notes)
    return f"{title}{body}{painter.paint(ending, '┗ ', 'yellow')}"


def _request_lines(request: ApprovalRequest, is_local: bool) -> list[tuple[str, str]]:
    if edit := _edit_in(request, is_local):
        heading, before, after = edit
        if changes := list(_diff(before, after, context=3)):
            return [(heading, ""), *((line, _COLOURS.get(line[:1], "")) for line in changes)]
    return [(line, "") for line in request.summary.split("\n")]


def _edit_in(request: ApprovalRequest, is_local: bool) -> tuple[str, str, str] | None:
    """The heading of a file tool's request, and the text before and after."""
    match request.tool, request.arguments:
        case "fs.edit", {"old": str(old), "new": str(new)}:
            return request.summary.removesuffix(f"\n{old}\nwith:\n{new}"), old, new
        case "fs.write", {"content": str(content)} if is_local:
            heading = request.summary.removesuffix(f"\n{content}")
            file = Path(heading.removeprefix("Write ").removesuffix(":"))
            with suppress(OSError, ValueError):
                if not file.exists():
                    return heading, "", content
                if file.is_file() and file.stat().st_size <= _COMPARED_BYTES:
                    return heading, file.read_bytes().decode(), content
    return None


def _diff(before: str, after: str, context: int) -> Iterator[str]:
    old, new = (text.split("\n") if text else [] for text in (before, after))
    if all(side[-1] == "" for side in (old, new) if side):
        old, new = old[:-1], new[:-1]
    if max(len(old), len(new)) > _COMPARED_LINES:
        yield from (f"{sign}{line}" for sign, side in (("-", old), ("+", new)) for line in side)
        return
    for line in list(difflib.unified_diff(old, new, lineterm="", n=context))[3:]:
        yield "@ …" if line.startswith("@") else line


def _subject(arguments: Any) -> str:
    if not isinstance(arguments, Mapping):
        return ""
    telling = next((arguments[key] for key in _TELLING if arguments.get(key)), None)
    if isinstance(telling, str):
        return one_line(telling)
    plain = (
        v if isinstance(v, str) else msgspec.json.encode(v).decode() for v in arguments.values()
    )
    return one_line(" ".join(plain))
