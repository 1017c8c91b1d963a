"""Turns text into ANSI rows that fit the terminal.

Only the chat's own marks stand in the first column. All other text is wrapped here, behind a
margin, so that no model, tool or peer can draw something that passes for the chat's.
"""

import io
from collections.abc import Callable, Iterable

from rich.cells import cell_len, chop_cells
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from promus_cli.terminal import printable

_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})


class Painter:
    def __init__(self, width: Callable[[], int]) -> None:
        self._width = width
        self._console = Console(
            file=io.StringIO(), force_terminal=True, color_system="standard", theme=_THEME
        )

    @property
    def width(self) -> int:
        """One column short, since terminals differ in what a full row does."""
        return self._width() - 1

    def paint(
        self, content: RenderableType, mark: str = "  ", style: str = "", *, margin: str = "  "
    ) -> str:
        """`mark` begins the first row and `margin` each other, both in `style`."""
        console, width = self._console, self.width
        console.width = width
        options = console.options.update(width=width - cell_len(margin), overflow="fold")
        rows = [_trimmed(row) for row in console.render_lines(content, options, pad=False)]
        first = next((number for number, row in enumerate(rows) if row), len(rows) - 1)
        segments: list[Segment] = []
        for number, row in enumerate(rows[first:]):
            start = Segment(margin if number else mark, console.get_style(style or "none"))
            segments += [*_trimmed([start, *row]), Segment.line()]
        with console.capture() as capture:
            console.print(Segments(segments), end="", crop=False)
        return capture.get()

    def words(self, text: str, style: str = "", mark: str = "  ", mark_style: str = "") -> str:
        return self.paint(Text(printable(text), style), mark, mark_style or style)

    def verbatim(self, lines: Iterable[tuple[str, str]], margin: str, margin_style: str) -> str:
        """(text, style) lines with every space kept. A row that carries on begins with ↪."""
        room, rows = self.width - cell_len(margin), []
        for text, style in lines:
            first, *_ = chop_cells(line := printable(text).expandtabs(4), room) or [""]
            rest = chop_cells(line[len(first) :], room - 1)
            rows += [Text(first, style), *(Text.assemble(("↪", "dim"), (r, style)) for r in rest)]
        return self.paint(Text("\n").join(rows), margin, margin_style, margin=margin)

    def table(self, rows: Iterable[tuple[str, str]]) -> str:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", no_wrap=True)
        table.add_column(overflow="fold")
        for label, value in rows:
            table.add_row(Text(printable(label)), Text(printable(value)))
        return self.paint(table)


def _trimmed(row: list[Segment]) -> list[Segment]:
    """Without the padding, which copying would pick up."""
    while row and not row[-1].text.strip(" "):
        row = row[:-1]
    return [*row[:-1], Segment(row[-1].text.rstrip(" "), row[-1].style)] if row else row
