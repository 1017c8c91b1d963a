"""Saves a transcript, for `sessions export` and `/export`."""

import os
from pathlib import Path

from promus_cli.terminal import printable
from promus_core import ConfigError


def save_transcript(file: Path, text: str, *, replace: bool = False) -> None:
    """The file is private, as the session is, and safe to `cat`."""
    try:
        with open(file, "wb" if replace else "xb", opener=_private) as saved:
            saved.write(printable(text).encode())
    except FileExistsError as error:
        raise ConfigError(f"{file} exists. Give another name.") from error


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
