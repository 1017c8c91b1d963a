"""`promus` in a real pseudo-terminal, seen through a terminal emulator."""

import os
import time
from contextlib import suppress

import pexpect
import pyte

from support.cli import COMMAND

ENTER, ESC, SHIFT_TAB, UP, DOWN = "\r", "\x1b", "\x1b[Z", "\x1b[A", "\x1b[B"
CTRL_C, CTRL_D, CTRL_U = "\x03", "\x04", "\x15"


class Terminal:
    def __init__(self, *arguments, columns=80, rows=30, cwd=None, env=None):
        self.screen = pyte.HistoryScreen(columns, rows, history=100_000)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        variables = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.process = pexpect.spawn(
            COMMAND[0],
            ["-P", *COMMAND[1:], *arguments],
            dimensions=(rows, columns),
            cwd=cwd,
            env={**variables, "TERM": "xterm-256color", **(env or {})},
        )
        self.process.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.process.close(force=True)

    @property
    def rows(self):
        """The scrollback and the screen."""
        width = range(self.screen.columns)
        above = ["".join(row[x].data for x in width) for row in self.screen.history.top]
        return "\n".join(map(str.rstrip, [*above, *self.screen.display])).rstrip().split("\n")

    @property
    def text(self):
        """All on one line, so that a phrase is found wherever it wraps."""
        return " ".join(" ".join(self.rows).split())

    @property
    def below(self):
        """What is under the last rule: the status line, completions or a question."""
        return self.text.rpartition("─")[2].strip()

    @property
    def draft(self):
        return self.text.split("─" * self.screen.columns)[-2].strip()

    def press(self, *keys):
        self.process.send("".join(keys))

    def say(self, line):
        self.press(line, ENTER)

    def see(self, phrase, times=1):
        self.wait(lambda: self.text.count(phrase) >= times)

    def see_below(self, phrase):
        self.wait(lambda: phrase in self.below)

    def idle(self):
        self.wait(lambda: "Esc stops" not in self.text and "$" in self.below)

    def wait(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while True:
            was_alive = self.process.isalive()
            while self._read():
                pass
            if condition():
                return
            assert was_alive, "It ended:\n" + "\n".join(self.rows)
            assert time.monotonic() < deadline, "Not shown:\n" + "\n".join(self.rows)

    def leave(self):
        self.press(CTRL_D)
        self.wait(lambda: not self.process.isalive())
        assert self.process.exitstatus == 0, "\n".join(self.rows)

    def _read(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            self.raw += (data := self.process.read_nonblocking(1 << 16, timeout=0.01))
            self._stream.feed(data)
            return True
        return False
