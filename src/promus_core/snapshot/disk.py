"""Looks at files without following links, and notices edits by their stamps."""

import errno
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from promus_core.files import TEMPORARY_PREFIX, make_private_folder
from promus_core.snapshot.paths import is_ignored
from promus_core.snapshot.records import MAX_FILE_BYTES
from promus_core.storage import digest_of

UNTRUSTED = 0  # a stamp that matches no file, so that the file is read next time


class File(msgspec.Struct, frozen=True, gc=False):
    data: bytes
    status: os.stat_result

    @property
    def executable(self) -> bool:
        return bool(self.status.st_mode & stat.S_IXUSR)

    @property
    def content(self) -> tuple[bytes, bool]:
        return digest_of(self.data), self.executable


def stamp(status: os.stat_result) -> int:
    """Differs after any edit in a later tick of the disk's clock: no program can set ctime."""
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def trusted_stamp(status: os.stat_result, now_ns: int) -> int:
    """A file last changed in this very tick could change again and keep its stamp."""
    return stamp(status) if status.st_ctime_ns < now_ns else UNTRUSTED


def disk_time(folder: Path) -> int:
    """The time as this folder's file system writes it, which is coarser than the clock's."""
    make_private_folder(folder)
    with tempfile.TemporaryFile(prefix=TEMPORARY_PREFIX, dir=folder) as probe:
        return os.fstat(probe.fileno()).st_ctime_ns


def scan(folder: Path, area: str) -> dict[str, int]:
    """The stamp of each regular file that is worth syncing, by its path in a snapshot."""
    stamps = {}
    waiting = [(str(folder), f"{area}/")]
    while waiting:
        directory, prefix = waiting.pop()
        with suppress(FileNotFoundError), os.scandir(directory) as items:
            for item in items:
                name = item.name
                if is_ignored(name):
                    continue
                if item.is_file(follow_symlinks=False):
                    try:
                        stamps[prefix + name] = stamp(item.stat(follow_symlinks=False))
                    except FileNotFoundError:
                        continue
                elif item.is_dir(follow_symlinks=False):
                    waiting.append((item.path, f"{prefix}{name}/"))
    return stamps


def locate(folders: dict[str, Path], path: str) -> str:
    area, _, inside = path.partition("/")
    return f"{folders[area]}/{inside}"


def read_file(place: str) -> File:
    """Raises OSError for anything but a regular file within the size limit."""
    descriptor = os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES // 1024**2} MiB")
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size and (
            more := os.read(descriptor, status.st_size - len(data))
        ):
            data += more
        return File(data, status)
    finally:
        os.close(descriptor)
