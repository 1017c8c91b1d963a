"""File writes that a crash cannot leave half done, readable by their owner alone."""

import os
import shutil
from pathlib import Path

TEMPORARY_PREFIX = ".tmp-"


def make_private_folder(path: Path) -> None:
    """Like `mkdir -p`, with mode 0700 on every folder that it creates."""
    if not path.is_dir():
        make_private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    """Replace `path` with `data`. With `durable`, the write also survives a power cut."""
    make_private_folder(path.parent)
    temporary = path.with_name(f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            os.fchmod(file.fileno(), mode)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_tree(path: Path) -> None:
    """Delete a folder if it exists, also where a program has made parts of it read-only."""
    if not os.path.lexists(path):
        return
    path.chmod(0o700)
    for parent, folders, _files in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
