"""Whole files, read and replaced through the guard so that no link is followed."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from promus_core import ToolError
from promus_core.files import TEMPORARY_PREFIX
from promus_core.tools import PathGuard

MAX_FILE_BYTES = 10_000_000
SNIFFED_BYTES = 8192


def is_binary(start: bytes) -> bool:
    return b"\0" in start[:SNIFFED_BYTES]


def shown(guard: PathGuard, real: Path) -> str:
    """The path as the model should write it."""
    return str(real.relative_to(guard.roots[0]) if real.is_relative_to(guard.roots[0]) else real)


def load(guard: PathGuard, real: Path) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        with guard.open(real) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        return None
    require_small(len(content))
    return content


def require_small(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ToolError(
            f"Files over {MAX_FILE_BYTES:,} bytes are too big to checkpoint. Use a command."
        )


def replace(guard: PathGuard, real: Path, content: bytes) -> None:
    """Write all of `content` or none of it, keeping an existing file's mode and owner."""
    temporary = f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}"
    with guard.open_folder(real.parent, create=True) as folder:
        old = _writable_file(real, folder)
        flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666
        try:
            with open(os.open(temporary, flags, mode, dir_fd=folder), "wb") as file:
                file.write(content)
                file.flush()
                if old:
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), old.st_mode & 0o777)
                os.fsync(file.fileno())
            os.replace(temporary, real.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary, dir_fd=folder)


def remove(guard: PathGuard, real: Path) -> None:
    with guard.open_folder(real.parent) as folder:
        os.unlink(real.name, dir_fd=folder)


def _writable_file(real: Path, folder: int) -> os.stat_result | None:
    try:
        info = os.stat(real.name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
    if not info.st_mode & stat.S_IWUSR:
        raise ToolError(f"{real} is marked read-only. Ask the user before you change that.")
    return info if stat.S_ISREG(info.st_mode) else None
