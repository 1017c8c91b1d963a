"""Text with its styles beside it, and how it is cut into messages.

Telegram gets the styles as entities and parses nothing, so no text can pass for markup.
"""

import bisect
from collections.abc import Iterator
from typing import Self

import attrs
import regex

MAX_UNITS = 4096
"""In UTF-16, which satisfies Telegram whether it counts those or code points."""
MAX_SPANS = 100
"""Telegram drops the entities after these."""

_GRAPHEME = regex.compile(r"\X")
_LONGEST_GRAPHEME = 64


@attrs.frozen
class Span:
    """`style` is a type of entity. The ends count code points."""

    start: int
    end: int
    style: str
    language: str | None = None


@attrs.frozen
class Styled:
    """The spans are in order of their starts, and an outer one comes before an inner."""

    text: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def whole(cls, text: str, style: str) -> Self:
        return cls(text, (Span(0, len(text), style),))

    def __add__(self, other: "Styled") -> "Styled":
        shift = len(self.text)
        moved = (attrs.evolve(s, start=s.start + shift, end=s.end + shift) for s in other.spans)
        return Styled(self.text + other.text, (*self.spans, *moved))

    def split(self) -> list["Styled"]:
        """Messages that Telegram accepts. Only white space between them is left out."""
        parts: list[Styled] = []
        carried: list[Span] = []
        taken = 0
        for start, end in self._ranges():
            reached = bisect.bisect_left(self.spans, end, key=lambda span: span.start)
            carried = [s for s in (*carried, *self.spans[taken:reached]) if s.end > start]
            taken = reached
            inside = (
                attrs.evolve(s, start=max(s.start, start) - start, end=min(s.end, end) - start)
                for s in carried
            )
            parts.append(Styled(self.text[start:end], tuple(inside)[:MAX_SPANS]))
        return parts

    def _ranges(self) -> Iterator[tuple[int, int]]:
        start = 0
        while start < len(self.text):
            window = self.text[start : start + MAX_UNITS].encode("utf-16-le")[: 2 * MAX_UNITS]
            room = len(window.decode("utf-16-le", "ignore"))
            # Less a few, for the spans that began in the message before.
            last = bisect.bisect_right(self.spans, start, key=lambda s: s.start) + MAX_SPANS - 10
            if last < len(self.spans):
                room = min(room, self.spans[last].start - start)
            end = len(self.text) if start + room >= len(self.text) else self._cut(start, room)
            piece = self.text[start:end]
            if piece.strip():
                yield end - len(piece.lstrip("\n")), start + len(piece.rstrip())
            start = end

    def _cut(self, start: int, room: int) -> int:
        """Between paragraphs, lines or words if one ends late enough, and never inside an emoji."""
        limit = start + room
        for gap in ("\n\n", "\n", " "):
            if (found := self.text.rfind(gap, start + room // 2, limit)) >= 0:
                return found + len(gap)
        edges = (match.start() for match in _GRAPHEME.finditer(self.text[start : limit + 1]))
        edge = max(edges)
        return start + edge if edge and room - edge <= _LONGEST_GRAPHEME else limit


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
