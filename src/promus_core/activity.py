"""The activity log: what the agent did and decided, never what was said.

Each host appends JSON lines to numbered segments in a folder of its own, so logs merge without
conflict and a sync uploads only the last segment. A segment opens with the digest of the one
before it.
"""

import fcntl
import hashlib
import heapq
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from promus_core.clock import Clock
from promus_core.files import make_private_folder

Entry: TypeAlias = dict[str, Any]

SEGMENT_BYTES = 32 * 1024
_HEADER = b'{"previous":"%s"}\n'


class ActivityReader:
    """Reads every host's entries. Each gains its `host`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def newest_first(self) -> Iterator[Entry]:
        """Segments are read only as far as the caller goes."""
        hosts = [_read_backwards(host) for host in sorted(self._folder.glob("*/"))]
        return heapq.merge(*hosts, key=lambda entry: entry["at"], reverse=True)

    def tail(self, count: int) -> list[Entry]:
        return list(islice(self.newest_first(), count))[::-1]

    def follow(self) -> Callable[[], list[Entry]]:
        """A function that gives the entries added since this call, or since it was last called."""
        read_up_to = {segment: segment.stat().st_size for segment in self._all_segments()}

        def new_entries() -> list[Entry]:
            entries: list[Entry] = []
            for segment in self._all_segments():
                start = read_up_to.get(segment, 0)
                if start < SEGMENT_BYTES:
                    lines, newline, _unfinished = segment.read_bytes()[start:].rpartition(b"\n")
                    read_up_to[segment] = start + len(lines + newline)
                    entries += parse_entries(lines.splitlines(), segment.parent.name)
            return sorted(entries, key=lambda entry: entry["at"])

        return new_entries

    def _all_segments(self) -> list[Path]:
        return [segment for host in self._folder.glob("*/") for segment in segments_of(host)]


class ActivityLog(ActivityReader):
    """Safe to append to from several processes. Call it from one thread in each."""

    def __init__(self, folder: Path, host: str, clock: Clock) -> None:
        super().__init__(folder)
        self._own = folder / host
        self._clock = clock
        self._number = 0
        self._descriptor: int | None = None
        self._end = 0

    def record(self, event: str, **details: object) -> None:
        """Append one entry. `details` are ids and outcomes."""
        entry = {"at": round(self._clock.now(), 3), "event": event, **details}
        line = msgspec.json.encode(entry) + b"\n"
        if self._descriptor is None:
            make_private_folder(self._own)
            self._open(max((int(path.stem) for path in segments_of(self._own)), default=1))
        while not self._append(line):
            self._open(self._number + 1)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _path(self, number: int) -> Path:
        return self._own / f"{number:08}.jsonl"

    def _open(self, number: int) -> None:
        self.close()
        self._number, self._end = number, 0
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
        self._descriptor = os.open(self._path(number), flags, 0o600)

    def _append(self, line: bytes) -> bool:
        """Return False if the open segment is full."""
        assert self._descriptor is not None
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        try:
            size = os.lseek(self._descriptor, 0, os.SEEK_END)
            if size >= SEGMENT_BYTES:
                return False
            if size == 0:
                line = _HEADER % self._previous_digest() + line
            elif size != self._end and os.pread(self._descriptor, 1, size - 1) != b"\n":
                line = b"\n" + line  # a full disk or a power cut tore the last line
            written = os.write(self._descriptor, line)
            self._end = size + len(line) if written == len(line) else 0
            return True
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def _previous_digest(self) -> bytes:
        previous = self._path(self._number - 1)
        if not previous.exists():
            return b""
        return hashlib.sha256(previous.read_bytes()).hexdigest().encode()


def segments_of(host: Path) -> list[Path]:
    return sorted(host.glob("[0-9]" * 8 + ".jsonl"))


def _read_backwards(host: Path) -> Iterator[Entry]:
    for segment in reversed(segments_of(host)):
        yield from parse_entries(reversed(segment.read_bytes().splitlines()), host.name)


def parse_entries(lines: Iterable[bytes], host: str) -> Iterator[Entry]:
    for line in lines:
        try:
            entry = msgspec.json.decode(line, type=Entry)
        except ValueError:
            continue  # a torn line
        if isinstance(entry.get("at"), int | float) and "event" in entry:
            yield {**entry, "host": host}
