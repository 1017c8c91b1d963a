"""The terminal: finished text goes into scrollback, and the few rows below it are redrawn."""

import asyncio
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Literal, TypeAlias

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Container,
    Dimension,
    DynamicContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    VerticalAlign,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth
from prompt_toolkit.widgets import SearchToolbar

from promus_cli.chat.menu import Menu
from promus_cli.chat.suggestions import Recall, Suggestions
from promus_cli.chat.text import clipped, one_line

Key: TypeAlias = Literal["stop", "mode", "reasoning", "paste", "leave"]

QUIET_SECONDS = 0.8
"""A question that comes unasked waits until the keyboard has been still for this long."""

_INPUT_ROWS = 8
_STYLE = Style.from_dict(
    {
        "quiet": "ansibrightblack",
        "prompt": "ansicyan bold",
        "chosen": "ansicyan bold",
        "title": "ansiyellow bold",
        "mode": "ansimagenta bold",
        "warning": "ansiyellow",
        "completion-menu": "bg:default default",
        "completion-menu.completion.current": "noreverse bg:default ansicyan bold",
        "completion-menu.meta.completion": "bg:default ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default ansicyan",
        "scrollbar.background": "bg:default",
    }
)


class Screen:
    """`write` takes finished ANSI text, from any thread. Callers make others' text safe first."""

    def __init__(self, bindings: Callable[["Screen"], KeyBindings]) -> None:
        self.suggestions = Suggestions()
        self.recall = Recall()
        self.input = Buffer(
            completer=ThreadedCompleter(self.suggestions),
            history=self.recall,
            complete_while_typing=True,
            tempfile_suffix=".md",
            on_text_changed=self._note_typing,
        )
        self.waiting: deque[str] = deque()
        """Lines that were entered, and that the chat has not yet taken."""
        self.entered = asyncio.Event()
        self.keys: asyncio.Queue[Key] = asyncio.Queue()
        self.menu: Menu | None = None
        self.is_busy = False
        self.hint = ""
        """Shown in the status line until the next key."""
        self.live: Callable[[], str] = str
        self.status: Callable[[], Sequence[tuple[str, str]]] = lambda: [("quiet", "starting…")]
        self._unprinted: deque[str] = deque()
        self._preface = ""
        self._last_typed = 0.0
        self._keyboard = asyncio.Lock()
        self._drawn = asyncio.Event()
        self._editor = self._lower = self._build_editor()
        output = Vt100_Output.from_pty(sys.stdout, term=os.environ.get("TERM"))
        output.enable_cpr = False  # asking for the cursor would cost a round trip for each print
        self.app: Application[None] = Application(
            Layout(HSplit([DynamicContainer(lambda: self._lower)], align=VerticalAlign.TOP)),
            style=_STYLE,
            key_bindings=bindings(self),
            color_depth=ColorDepth.from_env() or ColorDepth.DEPTH_4_BIT,
            erase_when_done=True,
            min_redraw_interval=1 / 30,
            before_render=self._print_above,
            after_render=lambda _app: self._drawn.set(),
            output=output,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.2  # how long Esc may be half of Alt
        self.app.key_processor.before_key_press += self._note_key

    @property
    def width(self) -> int:
        return max(self.app.output.get_size().columns, 20)

    @property
    def _height(self) -> int:
        return self.app.output.get_size().rows

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        shown = asyncio.create_task(self.app.run_async(set_exception_handler=False))
        shown.add_done_callback(lambda _task: self._drawn.set())
        shown.add_done_callback(lambda _task: self.keys.put_nowait("leave"))
        await self._drawn.wait()
        try:
            with set_app(self.app):
                yield
        finally:
            self.close()
            try:
                await shown
            except EOFError:  # the terminal was closed
                self._unprinted.clear()
            self.app.output.write_raw(self._preface + "".join(self._unprinted))
            self.app.output.flush()

    def close(self) -> None:
        """Give the terminal back, so that Ctrl-C is a signal again."""
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    def write(self, text: str) -> None:
        if text:
            self._unprinted.append(text)
            self.app.invalidate()

    def flush(self) -> None:
        self.app.invalidate()

    def enter(self, line: str) -> None:
        self.waiting.append(line)
        self.entered.set()

    async def next_line(self) -> str:
        while not self.waiting:
            self.entered.clear()
            await self.entered.wait()
        return self.waiting.popleft()

    def put_back(self, *lines: str) -> None:
        """Return text to the input, ahead of what is there."""
        self.input.text = "\n".join(filter(None, (*lines, self.input.text)))
        self.input.cursor_position = len(self.input.text)

    async def choose(self, menu: Menu, *, preface: str = "") -> int | None:
        """Nothing is printed between `preface` and the answer, so nothing can pose as it."""
        async with self._keyboard:
            while preface and self._is_being_typed_in():
                self.hint = "An approval waits for you to pause."
                self.app.invalidate()
                await asyncio.sleep(QUIET_SECONDS / 20)
            self.hint = ""
            self._preface = "".join(self._take_unprinted()) + preface
            self._show(menu)
            try:
                return await menu.answer
            finally:
                self._show(None)

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Give the terminal to another program."""
        async with self._keyboard, in_terminal():
            self.app.output.write_raw("".join(self._take_unprinted()))
            self.app.output.flush()
            yield

    def _show(self, menu: Menu | None) -> None:
        self.menu = menu
        self._lower = self._editor if menu is None else self._build_menu(menu)
        self.app.layout.focus(self.input if menu is None else menu.typed)
        self.app.invalidate()

    def _note_key(self, _processor: object) -> None:
        self.hint = ""

    def _note_typing(self, _input: Buffer) -> None:
        self._last_typed = time.monotonic()

    def _is_being_typed_in(self) -> bool:
        return bool(self.input.text) and time.monotonic() < self._last_typed + QUIET_SECONDS

    def _take_unprinted(self) -> list[str]:
        return [self._unprinted.popleft() for _ in range(len(self._unprinted))]

    def _print_above(self, app: Application[None]) -> None:
        text = self._preface + ("" if self.menu else "".join(self._take_unprinted()))
        self._preface = ""
        if text:
            app.renderer.erase()
            app.output.write_raw(text)

    def _build_editor(self) -> Container:
        search = SearchToolbar(ignore_case=True)
        field = Window(
            BufferControl(self.input, search_buffer_control=search.control, preview_search=True),
            height=Dimension(max=_INPUT_ROWS),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda line, wrap: [("class:prompt", "  " if line or wrap else "> ")],
        )
        status = ConditionalContainer(
            _rows(self._status_rows), Condition(lambda: not self.input.complete_state)
        )
        above = [_rows(self._live_rows), _rule()]
        return HSplit([*above, field, search, _rule(), CompletionsMenu(max_height=6), status])

    def _build_menu(self, menu: Menu) -> Container:
        typed = Window(
            BufferControl(menu.typed), height=1, get_line_prefix=lambda _line, _wrap: "? "
        )
        title = _rows(lambda: [("class:title", menu.title)], wrap=True)
        return HSplit([_rule(), title, typed, _rows(lambda: menu.rows(self.width, self._height))])

    def _live_rows(self) -> AnyFormattedText:
        queued = [clipped(f"  queued: {one_line(line)}", self.width) for line in self.waiting]
        room = max(self._height - _INPUT_ROWS - 5, 2)
        rows = [*self.live().splitlines(), *(queued[-3:] if self.is_busy else ())]
        return ANSI("\n".join(rows[-room:]) or " ")

    def _status_rows(self) -> StyleAndTextTuples:
        """The items, on as many rows as they need."""
        fragments: StyleAndTextTuples = []
        column, width = 0, self.width - 1
        for style, item in [("warning", self.hint)] if self.hint else self.status():
            text = clipped(one_line(item), width)
            if column:
                fits = column + 3 + get_cwidth(text) <= width
                fragments.append(("class:quiet", " · " if fits else "\n"))
                column = column + 3 if fits else 0
            fragments.append((f"class:{style}", text))
            column += get_cwidth(text)
        return fragments


def _rows(text: Callable[[], AnyFormattedText], *, wrap: bool = False) -> Window:
    return Window(FormattedTextControl(text), dont_extend_height=True, wrap_lines=wrap)


def _rule() -> Window:
    return Window(char="─", height=1, style="class:quiet")
