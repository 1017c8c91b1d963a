"""The clipboard, which may hold a password or a payee's address, and so is always asked about."""

import os
import subprocess
from collections.abc import Mapping
from typing import Any

from promus_core import Access, Effect, Operator, ToolContext, ToolError
from promus_plugin_system.programs import find_program

_SECONDS = 10
# The variable that shows a desktop of this kind to be running, and how to paste and copy there.
_DESKTOPS = (
    (None, "pbpaste", "pbcopy"),
    ("WAYLAND_DISPLAY", "wl-paste --no-newline --type text", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard -out", "xclip -selection clipboard -in"),
    ("DISPLAY", "xsel --clipboard --output", "xsel --clipboard --input"),
)


def assess(ctx: ToolContext, arguments: Mapping[str, Any]) -> Access:
    text = arguments["text"]
    _command(ctx, copying=text is not None)  # so that nobody is asked in vain
    return Access(
        effect=Effect.READ if text is None else Effect.WRITE,
        ask="it uses the clipboard",
        summary="Read the clipboard" if text is None else f"Copy to the clipboard:\n{text}",
        scope=f"this use only ({os.urandom(8).hex()})",  # no answer lasts
    )


def use(ctx: ToolContext, text: str | None = None) -> str:
    """Read the clipboard, or copy text to it."""
    command = _command(ctx, copying=text is not None)
    done = subprocess.run(
        command,
        input=(text or "").encode(),
        # A copier stays behind to serve the clipboard, and would hold a pipe open.
        stdout=subprocess.PIPE if text is None else subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        timeout=_SECONDS,
    )
    if done.returncode:
        raise ToolError("The clipboard holds no text, or cannot be reached. Ask the operator.")
    return done.stdout.decode(errors="replace") if text is None else "Copied."


def _command(ctx: ToolContext, *, copying: bool) -> list[str]:
    if not isinstance(ctx.principal, Operator):
        raise ToolError("Only the operator can use the clipboard.")
    for variable, paste, copy in _DESKTOPS:
        name, *options = (copy if copying else paste).split()
        running = variable is None or os.environ.get(variable)
        if running and (program := find_program(name, ctx.guard)):
            return [program, *options]
    raise ToolError(
        "There is no clipboard here. On a Linux desktop, install wl-clipboard or xclip."
    )
