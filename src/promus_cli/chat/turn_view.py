"""Shows one turn as its messages arrive."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from promus_cli.chat.calls import call_line, edit_rows
from promus_cli.chat.markdown import MarkdownStream
from promus_cli.chat.painter import Painter
from promus_cli.chat.text import counted
from promus_core.turn import TranscriptLine

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_REASONING = "dim italic"
_ECHOED_LINES = 30


class TurnView:
    def __init__(self, painter: Painter, write: Callable[[str], None]) -> None:
        self.shows_reasoning = False
        self._painter = painter
        self._write = write
        self._stream: MarkdownStream | None = None
        self._kind = ""
        self._hidden: list[str] = []
        self._calls: dict[str, dict[str, Any]] = {}
        self._reviewed: list[object] = []
        self._doing = ""
        self._began = 0.0

    def echo(self, text: str) -> None:
        lines = text.split("\n")
        shown = "\n".join(line[:2000] for line in lines[:_ECHOED_LINES])
        self._write("\n" + self._painter.words(shown, "bold", "> ", "bold cyan"))
        if len(lines) > _ECHOED_LINES:
            self.note(f"… {counted(len(lines) - _ECHOED_LINES, 'more line')}")

    def note(self, text: str) -> None:
        self._write(self._painter.words(text, "dim"))

    @contextmanager
    def busy(self, doing: str) -> Iterator[None]:
        """Spin meanwhile. What is unfinished at the end is printed as it stands."""
        self._doing, self._began = doing, time.monotonic()
        try:
            yield
        finally:
            self._switch("")
            for call in self._calls.values():
                self._write(call_line(self._painter, call["tool"], call["arguments"], "✗", "red"))
            self._calls, self._reviewed, self._doing = {}, [], ""

    def show(self, message: dict[str, Any]) -> None:
        match message:
            case {"type": "started"}:
                self._hidden = []
            case {"type": "thinking", "text": text} if not self.shows_reasoning:
                self._hidden.append(text)
                self._doing = "Thinking"
            case {"type": "text" | "thinking" as kind, "text": text}:
                self._switch(kind)
                assert self._stream is not None
                self._write(self._stream.feed(text))
            case {"type": "tool_started", "id": key}:
                self._switch("calls")
                self._calls[key] = message
            case {"type": "approval", "request": request}:
                self._reviewed.append(request["arguments"])
            case {"type": "tool_finished", "id": key}:
                self._finish_call(self._calls.pop(key, {}).get("arguments"), message)
            case {"type": "retrying", "reason": reason}:
                self._stream, self._kind, self._calls = None, "", {}
                self._write(self._painter.words(f"Starting again: {reason}", "yellow", "↻ "))
            case {"type": "compacted", "messages": count}:
                self.note(f"{counted(count, 'older message')} went into a summary.")
            case {"type": "finished", "text": text, "truncated": truncated}:
                if self._kind != "text":  # a resumed turn that had already answered
                    self.show({"type": "text", "text": text})
                self._switch("")
                if truncated:
                    self.note("The answer was cut off. Raise brain.max_output_tokens.")

    def toggle_reasoning(self) -> None:
        """Turning it on also shows what the latest turn has kept hidden."""
        self.shows_reasoning = not self.shows_reasoning
        if self.shows_reasoning and self._hidden:
            hidden, self._hidden = "".join(self._hidden), []
            stream = MarkdownStream(self._painter, _REASONING)
            self._write(stream.feed(hidden) + stream.finish())

    def replay(self, lines: Iterable[TranscriptLine]) -> None:
        for line in lines:
            if line.role == "user":
                self._switch("")
                self.echo(line.text)
            elif line.role == "assistant":
                self.show({"type": "text", "text": line.text + "\n\n"})
            elif line.role == "tool_call":
                self._switch("calls")
                tool, _, arguments = line.text.partition(" ")
                self._write(
                    call_line(self._painter, tool, msgspec.json.decode(arguments), "·", "dim")
                )
        self._switch("")

    def live(self) -> str:
        if not self._doing:
            return ""
        seconds = time.monotonic() - self._began
        frame = _SPINNER[int(seconds * 8) % len(_SPINNER)]
        rows = [self._stream.tail() if self._stream else ""]
        rows += [
            call_line(self._painter, call["tool"], call["arguments"], frame, "cyan")
            for call in self._calls.values()
        ]
        waiting = f"{self._doing} · {seconds:.0f}s · Esc stops"
        return "".join(rows) + "\n" + self._painter.words(waiting, "dim", f"{frame} ", "cyan")

    def _switch(self, kind: str) -> None:
        if kind == self._kind:
            return
        if self._stream:
            self._write(self._stream.finish())
        self._kind, self._stream = kind, None
        if self._doing and kind in ("text", "calls"):
            self._doing = "Working"
        if kind == "calls":
            self._write("\n")
        elif kind:
            style = _REASONING if kind == "thinking" else "none"
            self._stream = MarkdownStream(self._painter, style)

    def _finish_call(self, arguments: Any, message: dict[str, Any]) -> None:
        tool, ok = message["tool"], message["ok"]
        mark, style = ("✓", "green") if ok else ("✗", "red")
        self._write(call_line(self._painter, tool, arguments, mark, style, message["result"]))
        if not ok or arguments in self._reviewed:
            return
        match tool, arguments:
            case "fs.edit", {"old": str(old), "new": str(new)}:
                self._write(edit_rows(self._painter, old, new))
            case "fs.write", {"content": str(content)}:
                self._write(edit_rows(self._painter, message.get("replaced", ""), content))
