"""What the sealed stream holds: gzip of a line of JSON for each file, followed by its bytes.

An entry can only be a regular file, so no archive can hold a link that leads out of its folder.
"""

import gzip
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Annotated, Any, BinaryIO

import attrs
import msgspec

from promus_core.archive.sealing import MAGIC, Opener, Sealer
from promus_core.errors import LimitError, StorageError
from promus_core.files import make_private_folder

MAX_FILES, MAX_BYTES = 2_000_000, 32 << 30

_MAX_LINE_BYTES, _MAX_DEPTH, _PIECE_BYTES = 32 << 10, 64, 1 << 20
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Progress = Callable[[str, int, int], object]


class _Entry(msgspec.Struct):
    path: str
    size: _Count
    executable: bool
    modified: _Count


@attrs.frozen
class Packed:
    files: int
    bytes: int


def find_files(
    folder: Path, prefix: str, skip: Container[str] = ()
) -> tuple[dict[str, Path], list[str]]:
    """The regular files by their path in an archive, and the paths of whatever is no such file."""
    files, others, waiting = {}, [], [(folder, prefix)] if folder.is_dir() else []
    while waiting:
        directory, above = waiting.pop()
        with os.scandir(directory) as items:
            for item in items:
                if (path := f"{above}/{item.name}") in skip:
                    continue
                if _is_safe(path) and item.is_dir(follow_symlinks=False):
                    waiting.append((Path(item), path))
                elif _is_safe(path) and item.is_file(follow_symlinks=False):
                    files[path] = Path(item)
                else:
                    others.append(path)
    return dict(sorted(files.items())), sorted(others)


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def pack(
    target: BinaryIO,
    passphrase: str,
    about: Mapping[str, Any],
    files: Mapping[str, Path],
    progress: _Progress | None = None,
) -> Packed:
    """`about` becomes the first line. A file that has gone meanwhile is passed over."""
    sealer, packed = Sealer(target, passphrase), Packed(0, 0)
    with gzip.GzipFile(filename="", mode="wb", compresslevel=1, fileobj=sealer, mtime=0) as stream:
        stream.write(msgspec.json.encode(about) + b"\n")
        for number, (path, file) in enumerate(files.items(), 1):
            with suppress(FileNotFoundError), open(file, "rb", opener=_without_links) as source:
                status = os.fstat(source.fileno())
                executable, modified = bool(status.st_mode & stat.S_IXUSR), status.st_mtime_ns
                entry = _Entry(path, status.st_size, executable, max(modified, 0))
                packed = _counted(packed, entry)
                stream.write(msgspec.json.encode(entry) + b"\n")
                if not _copy(source, stream, entry.size):
                    raise StorageError(f"{str(file)!r} shrank while it was read. Export again.")
            if progress:
                progress("Exporting", number, len(files))
    sealer.finish()
    return packed


def unpack(
    archive: Path, passphrase: str, into: Path, progress: _Progress | None = None
) -> dict[str, Any]:
    """Fill an empty folder, and return the first line. After an error, discard the folder."""
    total, packed = archive.stat().st_size, Packed(0, 0)
    room = shutil.disk_usage(into).free
    with archive.open("rb") as source, gzip.open(Opener(source, passphrase)) as stream:
        try:
            about = msgspec.json.decode(stream.readline(_MAX_LINE_BYTES), type=dict[str, Any])
            while line := stream.readline(_MAX_LINE_BYTES):
                entry = msgspec.json.decode(line, type=_Entry)
                if (packed := _counted(packed, entry)).bytes > room:
                    raise LimitError(f"The archive does not fit in {into.parent}. Free some space.")
                _extract(stream, entry, into)
                if progress:
                    progress("Importing", source.tell(), total)
        except (ValueError, RecursionError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise _malformed("what Promus cannot read") from error
    return about


def _extract(stream: gzip.GzipFile, entry: _Entry, into: Path) -> None:
    if not _is_safe(entry.path):
        raise _malformed(f"the unsafe path {entry.path!r:.100}")
    file, mode = into / entry.path, 0o700 if entry.executable else 0o600
    try:
        make_private_folder(file.parent)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError as error:
        raise _malformed(f"two paths that this disk takes for {entry.path!r:.100}") from error
    with open(descriptor, "wb") as target:
        if not _copy(stream, target, entry.size):
            raise _malformed(f"only part of {entry.path!r:.100}")
    os.utime(file, ns=(entry.modified, entry.modified))


def _copy(source: IO[bytes] | gzip.GzipFile, target: IO[bytes] | gzip.GzipFile, size: int) -> bool:
    """Says whether there were that many bytes."""
    while size and (piece := source.read(min(size, _PIECE_BYTES))):
        size -= target.write(piece)
    return not size


def _counted(packed: Packed, entry: _Entry) -> Packed:
    packed = Packed(packed.files + 1, packed.bytes + entry.size)
    if packed.files > MAX_FILES or packed.bytes > MAX_BYTES:
        raise LimitError(
            f"An archive holds at most {MAX_FILES:,} files and {MAX_BYTES >> 30} GiB. "
            "Clear out the agent's workspaces, and export again."
        )
    return packed


def _is_safe(path: str) -> bool:
    names = path.split("/")
    is_text = "\0" not in path and path.encode(errors="replace").decode() == path
    return is_text and len(names) <= _MAX_DEPTH and {"", ".", ".."}.isdisjoint(names)


def _without_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _malformed(what: str) -> StorageError:
    return StorageError(f"The archive holds {what}, so nothing was imported. Export it again.")
