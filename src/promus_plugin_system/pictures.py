"""Pictures that the operator attaches to a message. Importing this loads Pillow."""

import io
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from promus_core import OPERATOR, Config, Image, ToolError
from promus_core.tools import PathGuard
from promus_plugin_system.files.images import read_image
from promus_plugin_system.programs import find_program

__all__ = ["clipboard_image", "read_image"]

_SECONDS = 10
# The variable that shows a desktop of this kind to be running, and how to paste a picture there.
_DESKTOPS = (
    (None, "pngpaste -"),
    ("WAYLAND_DISPLAY", "wl-paste --type image"),
    ("DISPLAY", "xclip -selection clipboard -target image/png -out"),
)


def clipboard_image(config: Config, launch_folder: Path | None) -> Image:
    guard = PathGuard(config, OPERATOR, launch_folder)
    for variable, command in _DESKTOPS:
        name, *options = command.split()
        running = variable is None or os.environ.get(variable)
        if running and (program := find_program(name, guard)):
            with suppress(subprocess.SubprocessError):
                done = subprocess.run(
                    [program, *options], capture_output=True, timeout=_SECONDS, check=True
                )
                return read_image(io.BytesIO(done.stdout))
            raise ToolError("The clipboard holds no picture. Copy one, or name a file with @.")
    raise ToolError(
        "There is no clipboard here. Name a file with @, or install wl-clipboard, xclip or "
        "pngpaste."
    )
