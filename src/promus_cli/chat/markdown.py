"""Markdown as it streams. Only the unfinished block is drawn again, and its size is bounded."""

import re
from collections.abc import Iterable
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Table

from promus_cli.chat.painter import Painter
from promus_cli.terminal import printable

_BLOCK_CHARACTERS = 1500
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r"(?=.*\|)[\s|:]*-[\s|:-]*")
# As HTML or a link's definition, a part of the reply would not be shown at all.
_PARSER = MarkdownIt("commonmark", {"html": False})
_PARSER.enable(["strikethrough", "table"]).disable("reference")


class MarkdownStream:
    """`feed` and `finish` return rows that are final, and `tail` those that may still change."""

    def __init__(self, painter: Painter, style: str = "none") -> None:
        self._painter = painter
        self._style = style
        self._lines: list[str] = []
        self._size = 0
        self._partial = ""
        self._opener = ""
        """The first line of the code block that is open."""
        self._carried: list[str] = []
        """What a block that was cut needs in order to go on: its fence, or its table's head."""
        self._gap = "\n"
        self._tail: tuple[int, str] | None = None

    def feed(self, text: str) -> str:
        self._tail = None
        *lines, self._partial = (self._partial + text).split("\n")
        done = [self._add(piece) for line in lines for piece in _pieces(line.removesuffix("\r"))]
        *pieces, self._partial = _pieces(self._partial)
        return "".join(done + [self._add(piece) for piece in pieces])

    def finish(self) -> str:
        return self.feed("\n" if self._partial else "") + self._commit()

    def tail(self) -> str:
        if self._tail is None or self._tail[0] != self._painter.width:
            self._tail = (self._painter.width, self._draw([*self._lines, self._partial]))
        return self._tail[1]

    def _add(self, line: str) -> str:
        done, fence = "", _FENCE.match(line)
        if self._opener:
            opened = _FENCE.match(self._opener)
            if fence and opened and fence[1].startswith(opened[1]) and line.strip() == fence[1]:
                self._opener = ""
                return self._commit()
        elif fence:
            done = self._commit()
            self._opener, self._carried = line, [_without_indent(line, line)]
            return done
        elif self._lines and not self._lines[-1].strip() and line[:1].strip():
            done = self._commit()
        if self._size > _BLOCK_CHARACTERS and line.strip() and self._lines[-1].strip():
            done += self._cut()
        self._lines.append(_without_indent(line, self._opener))
        self._size += len(line) + 1
        if self._size > 2 * _BLOCK_CHARACTERS and not line.strip():
            done += self._cut()
        return done

    def _cut(self) -> str:
        whole = [*self._carried, *self._lines]
        is_table = len(whole) > 1 and _TABLE_RULE.fullmatch(whole[1])
        carried = self._carried if self._opener else whole[:2] if is_table else []
        done = self._commit()
        self._carried, self._gap = carried, ""
        return done

    def _commit(self) -> str:
        done = self._draw(self._lines)
        self._lines, self._size, self._carried, self._gap = [], 0, [], "\n"
        return done

    def _draw(self, lines: list[str]) -> str:
        if not any(map(str.strip, lines)):
            return ""
        source = "\n".join([*self._carried, *lines])
        return self._gap + self._painter.paint(_Document(source, self._style)).rstrip("\n") + "\n"


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        text = Syntax(code, self.lexer_name, theme="ansi_dark").highlight(code)
        text.rstrip()
        text.no_wrap, text.justify = False, "default"
        yield text


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # an amount or an address must not lose its end
            yield table


class _Document(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, source: str, style: str) -> None:
        super().__init__("", style=style, hyperlinks=False)  # a link shows where it leads
        self.parsed = _PARSER.parse(printable(source))
        _make_safe(self.parsed)


def _make_safe(tokens: Iterable[Token]) -> None:
    """Again after parsing, which turns `&#x202e;` into the character itself."""
    for token in tokens:
        token.content = printable(token.content)
        if token.type == "softbreak":
            token.type = "hardbreak"
        _make_safe(token.children or ())


def _pieces(line: str) -> list[str]:
    """A very long line in parts, cut at spaces where it has them."""
    pieces, start = [], 0
    while len(line) - start > _BLOCK_CHARACTERS:
        end = line.rfind(" ", start, start + _BLOCK_CHARACTERS) + 1 or start + _BLOCK_CHARACTERS
        pieces.append(line[start:end])
        start = end
    return [*pieces, line[start:]]


def _without_indent(line: str, opener: str) -> str:
    indent = len(opener) - len(opener.lstrip())
    return line[:indent].lstrip() + line[indent:]
