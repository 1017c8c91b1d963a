"""A question with a list of answers, which typing narrows."""

import asyncio
from collections.abc import Sequence

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples

from promus_cli.chat.text import clipped, one_line

_ROWS = 12
_OTHER_ROWS = 5  # the rule, a title of two rows, what is typed, and the hint


class Menu:
    """With `strict`, only the start of a label selects it, so stray words select nothing."""

    def __init__(self, title: str, labels: Sequence[str], *, strict: bool = False) -> None:
        self.title = one_line(title)
        self.typed = Buffer(multiline=False, on_text_changed=self._narrow)
        self.answer: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._labels = [one_line(label, squeeze=False) for label in labels]
        self._strict = strict
        self._matches = list(range(len(labels)))
        self._position = 0

    def move(self, step: int) -> None:
        self._position = (self._position + step) % max(len(self._matches), 1)

    def accept(self) -> None:
        if self._matches:
            self._finish(self._matches[self._position])
        else:
            self.typed.text = ""

    def dismiss(self) -> None:
        self._finish(None)

    def rows(self, width: int, height: int) -> StyleAndTextTuples:
        room = max(min(_ROWS, height - _OTHER_ROWS), 1)
        first = max(0, self._position - room + 1)
        rows: StyleAndTextTuples = []
        for position, index in enumerate(self._matches[first : first + room], first):
            style, mark = ("class:chosen", "❯") if position == self._position else ("", " ")
            rows.append((style, clipped(f"{mark} {self._labels[index]}", width) + "\n"))
        hidden = len(self._matches) - len(rows)
        note = f"{hidden} more · " if hidden else "" if rows else "No match · "
        return [*rows, ("class:quiet", clipped(f"  {note}↑↓ or type, Enter, Esc", width))]

    def _narrow(self, typed: Buffer) -> None:
        sought = typed.text.strip().casefold()
        fits = str.startswith if self._strict else str.__contains__
        self._matches = [
            i for i, label in enumerate(self._labels) if fits(label.casefold(), sought)
        ]
        self._position = 0

    def _finish(self, index: int | None) -> None:
        if not self.answer.done():
            self.answer.set_result(index)
