"""Asks the operator at the terminal."""

import asyncio
import os
import sys
import termios
from typing import BinaryIO

from promus_cli.terminal import printable
from promus_core import ApprovalRequest, Decision
from promus_core.approvals import Approver


def terminal_approver() -> Approver | None:
    """None if nobody is watching. It uses the terminal itself, since stdin may be a pipe."""
    if not (sys.stderr.isatty() and os.access("/dev/tty", os.R_OK)):
        return None
    one_at_a_time = asyncio.Lock()

    async def approve(request: ApprovalRequest) -> bool | Decision:
        async with one_at_a_time:
            with open("/dev/tty", "r+b", buffering=0) as terminal:
                termios.tcflush(terminal, termios.TCIFLUSH)  # typing ahead must not answer
                terminal.write(describe(request).encode())
                answer = await _read_line(terminal)
        return _choices(request).get(answer.strip().lower(), Decision.DENY)

    return approve


def describe(request: ApprovalRequest) -> str:
    """The model's text is behind a bar, so it cannot pass for the question."""
    quoted = "".join(f"  | {line}\n" for line in printable(request.summary).split("\n"))
    lines = [f"\n{quoted}Allow {_one_line(request.tool)}? {_sentence(request.reason)}"]
    if request.danger:
        lines.append(f"Dangerous: {_one_line(request.danger)}")
    if request.covers:
        lines.append(f"Session and always cover {_one_line(request.covers)}.")
    lines.append(f"[y]es, {'[s]ession, [a]lways, ' if request.covers else ''}[N]o: ")
    return "\n".join(lines)


def _choices(request: ApprovalRequest) -> dict[str, bool | Decision]:
    words: dict[str, bool | Decision] = {"yes": True}
    if request.covers:
        words |= {"session": Decision.SESSION, "always": Decision.ALWAYS}
    return words | {word[0]: decision for word, decision in words.items()}


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _sentence(text: str) -> str:
    return f"{_one_line(text[:1].upper() + text[1:]).rstrip('.')}."


async def _read_line(terminal: BinaryIO) -> str:
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(terminal, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(terminal)
    return terminal.read(1024).decode(errors="replace")
