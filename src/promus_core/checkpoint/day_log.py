"""Rows by day, appended to small files, so that a sync uploads only the newest of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from promus_core.checkpoint.files import MAX_FILE_BYTES
from promus_core.files import write_atomically
from promus_core.home import AgentFolder

SEGMENT_BYTES = 4096

_SEGMENT = f"{'[0-9]' * 5}-{'[0-9]' * 5}.jsonl"


class DayLog:
    """One kind of rows, as all hosts have logged them. It lists their files once."""

    def __init__(self, folder: AgentFolder, host: str, kind: str) -> None:
        self._own = folder.checkpoint / host / kind
        self._segments: dict[int, list[Path]] = defaultdict(list)
        for segment in sorted(folder.checkpoint.glob(f"*/{kind}/{_SEGMENT}")):
            self._segments[int(segment.name[:5])].append(segment)

    def days(self) -> list[int]:
        return sorted(self._segments)

    def rows(self, day: int) -> Iterator[bytes]:
        for segment in self._segments.get(day, ()):
            if segment.is_file() and segment.stat().st_size <= MAX_FILE_BYTES:
                yield from segment.read_bytes().splitlines()

    def missing(self, day: int, rows: Iterable[bytes]) -> list[bytes]:
        """Those that no host has logged."""
        logged = set(self.rows(day))
        return [row for row in rows if row not in logged]

    def append(self, day: int, rows: list[bytes]) -> None:
        own = self._own_segments(day)
        number, data = (int(own[-1].stem[6:]), own[-1].read_bytes()) if own else (0, b"")
        segments: dict[int, bytes] = {}
        for row in rows:
            if len(data) >= SEGMENT_BYTES:
                number, data = number + 1, b""
            segments[number] = data = data + row + b"\n"
        for number, data in segments.items():
            write_atomically(self._own / f"{day:05}-{number:05}.jsonl", data)

    def drop_before(self, first_day: int) -> None:
        for day in self.days():
            if day < first_day:
                for segment in self._own_segments(day):
                    segment.unlink(missing_ok=True)

    def _own_segments(self, day: int) -> list[Path]:
        return [each for each in self._segments.get(day, ()) if each.parent == self._own]
