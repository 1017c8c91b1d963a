"""Earlier versions of notes, kept on this host so that no save or delete loses text."""

import hashlib
import os
import time
from pathlib import Path

import attrs

from promus_core.errors import NoteError
from promus_core.files import write_atomically
from promus_core.memory import disk
from promus_core.memory.paths import path_key

PER_NOTE = 20


@attrs.frozen
class Version:
    """What a note held until the time `replaced`, in seconds since the epoch."""

    id: str
    path: str
    replaced: float
    size: int


@attrs.frozen
class Versions:
    """One principal's versions. Each is a file `TIME-NOTE-SIZE`: a line of path, then the note."""

    folder: Path
    max_count: int
    max_bytes: int

    def keep(self, path: str, data: bytes) -> None:
        """Call it under the lock for writing notes."""
        names, tag = self._names(), _tag(path)
        newest = f"{time.time_ns():020}{tag}{len(data)}"
        write_atomically(self.folder / newest, path.encode() + b"\n" + data)
        siblings = [name for name in names if tag in name]
        if len(siblings) >= PER_NOTE:
            # The longest stays, or a run of short saves would push out the text that they replaced.
            siblings.remove(max(reversed(siblings), key=_size))
            (self.folder / siblings[0]).unlink()
            names.remove(siblings[0])
        count, total = len(names) + 1, sum(map(_size, names)) + len(data)
        for name in names:
            if count <= self.max_count and total <= self.max_bytes:
                break
            (self.folder / name).unlink()
            count, total = count - 1, total - _size(name)

    def newest_first(self, path: str | None) -> list[Version]:
        versions = []
        tag = _tag(path) if path else ""
        for name in reversed(self._names()):
            if tag in name:
                with open(self.folder / name, "rb") as file:
                    owner = file.readline()[:-1].decode()
                versions.append(Version(name, owner, int(name[:20]) / 1e9, _size(name)))
        return versions

    def read(self, version: str) -> str:
        if version not in self._names():
            raise NoteError(f"There is no version {version[:80]!r}. List the versions to find one.")
        file = self.folder / version
        return disk.decode(file.read_bytes().partition(b"\n")[2], str(file))

    def _names(self) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.folder) if name[:20].isdecimal())
        except FileNotFoundError:
            return []


def _tag(path: str) -> str:
    return f"-{hashlib.sha256(path_key(path).encode()).hexdigest()[:12]}-"


def _size(name: str) -> int:
    return int(name[34:])
