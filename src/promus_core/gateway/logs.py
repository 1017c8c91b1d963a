"""The gateway's log: rotated, private and redacted."""

import io
import logging
import os
import time
from collections.abc import Iterator
from logging.handlers import RotatingFileHandler
from pathlib import Path

from promus_core.config import Config
from promus_core.files import make_private_folder
from promus_core.gateway.places import GatewayFolder
from promus_core.redaction import redact

FILE_BYTES = 2 << 20
OLD_FILES = 4

_POLL_SECONDS = 0.25


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that quoted text cannot pose as an entry.
        return "\n    ".join(redact(super().format(record)).splitlines())


class _PrivateFiles(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="backslashreplace")


def log_to_file(config: Config) -> logging.Handler:
    """A handler for the root logger. It takes Promus's news, and other libraries' warnings."""
    folder = GatewayFolder(config)
    make_private_folder(folder.root)
    handler = _PrivateFiles(folder.log, maxBytes=FILE_BYTES, backupCount=OLD_FILES)
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(lambda it: it.name.startswith("promus") or it.levelno >= logging.WARNING)
    return handler


def tail_log(config: Config, count: int) -> list[str]:
    """The last lines, from the rotated files too."""
    log, lines = GatewayFolder(config).log, list[str]()
    for suffix in ("", *(f".{number}" for number in range(1, OLD_FILES + 1))):
        if len(lines) < count:
            lines[:0] = _lines(_read(Path(f"{log}{suffix}")))
    return lines[-count:] if count else []


def follow_log(config: Config) -> Iterator[str]:
    """The lines that are added from now on, across rotations. It blocks, and never ends."""
    log = GatewayFolder(config).log
    return _follow(log, *_identity_and_size(log))


def _follow(log: Path, inode: int, position: int) -> Iterator[str]:
    while True:
        time.sleep(_POLL_SECONDS)
        if (current := _identity_and_size(log)[0]) != inode:
            yield from _lines(_read(Path(f"{log}.1"), position)) if inode else ()
            inode, position = current, 0
        whole, newline, _unfinished = _read(log, position).rpartition(b"\n")
        position += len(whole + newline)
        yield from _lines(whole)


def _identity_and_size(log: Path) -> tuple[int, int]:
    try:
        info = log.stat()
    except FileNotFoundError:
        return 0, 0
    return info.st_ino, info.st_size


def _read(file: Path, start: int = 0) -> bytes:
    try:
        with file.open("rb") as opened:
            opened.seek(start)
            return opened.read()
    except FileNotFoundError:
        return b""


def _lines(data: bytes) -> list[str]:
    return data.decode(errors="replace").splitlines()
