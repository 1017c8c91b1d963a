"""Asks the operator at the terminal."""

import asyncio
import os
import sys
import termios
from collections.abc import Callable
from typing import BinaryIO

from promus_core import OPERATOR, ApprovalRequest, Decision
from promus_core.approvals import Approver
from promus_core.unseen import spelled_out

_POLL_SECONDS = 0.5


def terminal_approver() -> Approver | None:
    """None if nobody is watching. It uses the terminal itself, since stdin may be a pipe."""
    if not (sys.stderr.isatty() and os.access("/dev/tty", os.R_OK)):
        return None
    one_at_a_time = asyncio.Lock()

    async def approve(request: ApprovalRequest) -> bool | Decision:
        async with one_at_a_time:
            with open("/dev/tty", "r+b", buffering=0) as terminal:
                termios.tcflush(terminal, termios.TCIFLUSH)  # typing ahead must not answer
                terminal.write(_question(request).encode())
                answer = await _read_line(terminal)
        return _choices(request).get(answer.strip().lower(), Decision.DENY)

    return approve


async def unless_ended(
    request: ApprovalRequest, is_waiting: Callable[[], bool]
) -> bool | Decision | None:
    """The terminal's answer, or None if there is no terminal or the request ends first."""
    if (approve := terminal_approver()) is None or not is_waiting():
        return None
    answer = asyncio.ensure_future(approve(request))
    try:
        while not answer.done() and is_waiting():
            await asyncio.wait([answer], timeout=_POLL_SECONDS)
        return answer.result() if answer.done() else None
    finally:
        answer.cancel()


def answer_word(answer: bool | Decision) -> str:
    return answer.value if isinstance(answer, Decision) else "yes" if answer else "deny"


def explain(request: ApprovalRequest) -> str:
    """The model's text is behind a bar, so it cannot pass for the question."""
    quoted = "".join(f"  | {line}\n" for line in spelled_out(request.summary).split("\n"))
    lines = [f"{quoted}Allow {_one_line(request.tool)}? {_sentence(request.reason)}"]
    if request.principal != OPERATOR:
        lines.append(f"It is for {_one_line(request.principal.key)}, not for you.")
    if request.danger:
        lines.append(f"Dangerous: {_one_line(request.danger)}")
    if request.covers:
        lines.append(f"Session and always cover {_one_line(request.covers)}.")
    return "\n".join(lines)


def _question(request: ApprovalRequest) -> str:
    return f"\n{explain(request)}\n[y]es, {'[s]ession, [a]lways, ' if request.covers else ''}[N]o: "


def _choices(request: ApprovalRequest) -> dict[str, bool | Decision]:
    words: dict[str, bool | Decision] = {"yes": True}
    if request.covers:
        words |= {"session": Decision.SESSION, "always": Decision.ALWAYS}
    return words | {word[0]: decision for word, decision in words.items()}


def _one_line(text: str) -> str:
    return " ".join(spelled_out(text).split())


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
