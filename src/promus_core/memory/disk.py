"""Reading folders that people and other programs also write to."""

import errno
import os
import stat
import time
from collections.abc import Container

import attrs

from promus_core.errors import NoteError
from promus_core.memory.paths import MAX_DEPTH
from promus_core.memory.text import tidy

MAX_NOTE_BYTES = 4 * 1024 * 1024

_TICK_NS = 20_000_000
_LINK = "it is a symbolic link, which Promus does not follow. Put the file itself there"


@attrs.frozen
class Problem:
    """What is wrong with a file. `path` is a note's path, or the full path of a skill's file."""

    path: str
    line: int
    cause: str

    def __str__(self) -> str:
        path = self.path if self.path.isprintable() else repr(self.path)
        return f"{path}, line {self.line}: {self.cause}."


class UnusableError(NoteError):
    def __init__(self, path: str, line: int, cause: str) -> None:
        self.problem = Problem(path, line, cause)
        super().__init__(f"Cannot use {self.problem}")


def stamp(status: os.stat_result) -> int:
    """A number that differs whenever the file may have changed."""
    written, changed = status.st_mtime_ns, status.st_ctime_ns
    # Until the file system's clock ticks, a second write would leave the same times behind.
    if written == changed and abs((now := time.time_ns()) - changed) < _TICK_NS:
        return now
    return hash((written, changed, status.st_size, status.st_ino))


def walk(folder: str, prefix: str, skip: Container[str] = ()) -> dict[str, os.DirEntry[str]]:
    """Every file and link under `folder` that is not hidden, by `prefix` plus its relative path.

    A folder that cannot be listed, or lies too deep, is returned in place of its files.
    """
    found: dict[str, os.DirEntry[str]] = {}
    pending: list[tuple[os.DirEntry[str] | None, str]] = [(None, prefix)]
    while pending:
        parent, base = pending.pop()
        try:
            with os.scandir(parent or folder) as entries:
                for entry in entries:
                    path = base + entry.name
                    if entry.name[0] == "." or path in skip:
                        continue
                    if entry.is_dir(follow_symlinks=False) and path.count("/") < MAX_DEPTH:
                        pending.append((entry, f"{path}/"))
                    else:
                        found[path] = entry
        except OSError:
            if parent:
                found[base[:-1]] = parent
    return found


def inside(folder: str, relative: str, label: str) -> str:
    """Join a checked relative path to `folder`, refusing a linked folder on the way."""
    file = folder
    for name in relative.split("/")[:-1]:
        file = f"{file}/{name}"
        if os.path.islink(file):
            raise UnusableError(label, 1, f"{name!r} is a symbolic link. Use a real folder")
    return f"{folder}/{relative}"


def read_bytes(file: str, label: str) -> tuple[bytes, os.stat_result] | None:
    """A regular file's content and its status just before, or None if there is no such file."""
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"{error.strerror}. Check its permissions"
        raise UnusableError(label, 1, _LINK if error.errno == errno.ELOOP else cause) from error
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise UnusableError(label, 1, "it is not a regular file. Choose another name")
        check_size(status.st_size, label)
        return os.read(descriptor, status.st_size), status
    finally:
        os.close(descriptor)


def check_size(size: int, label: str) -> None:
    if size > MAX_NOTE_BYTES:
        raise UnusableError(label, 1, f"it is larger than {MAX_NOTE_BYTES >> 20} MiB. Split it")


def decode(data: bytes, label: str) -> str:
    try:
        return tidy(data.decode())
    except UnicodeDecodeError as error:
        cause = f"it is not UTF-8 (byte 0x{data[error.start]:02X}). Save it as UTF-8"
        raise UnusableError(label, data.count(b"\n", 0, error.start) + 1, cause) from error
