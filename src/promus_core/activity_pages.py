"""The activity log a page at a time, for front ends."""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import attrs
import msgspec

from promus_core.activity import Entry, parse_entries, segments_of
from promus_core.config import Config

__all__ = ["ActivityPage", "read_activity"]

_MARK = re.compile(r"([^,:]+):([0-9]{1,9}):([0-9]{1,9})")

_Place = tuple[int, int]  # a segment, and a line in it


@attrs.frozen
class ActivityPage:
    """`older` is the `before` of the next page, and None on the last."""

    entries: list[Entry]
    older: str | None


def read_activity(
    config: Config, *, event: str = "", words: str = "", before: str = "", limit: int = 50
) -> ActivityPage:
    """The newest entries of this `event` that hold all of `words`, from every host.

    A page ends at a place in each host's log, so new entries and equal times shift nothing.
    """
    needles = [msgspec.json.encode(word)[1:-1].lower() for word in set(words.split())]
    if event:
        needles.append(b'"event":' + msgspec.json.encode(event).lower())
    places = {host: (int(segment), int(line)) for host, segment, line in _MARK.findall(before)}
    hosts = sorted(config.folder.activity.glob("*/"))
    logs = [_matches(host, places.get(host.name), needles) for host in hosts]
    merged = heapq.merge(*logs, key=lambda match: match[0]["at"], reverse=True)
    page = list(islice(merged, limit))
    places |= {entry["host"]: place for entry, place in page}
    older = ",".join(f"{host}:{segment}:{line}" for host, (segment, line) in places.items())
    return ActivityPage([entry for entry, _ in page], older if next(merged, None) else None)


def _matches(
    host: Path, end: _Place | None, needles: Sequence[bytes]
) -> Iterator[tuple[Entry, _Place]]:
    """Newest first. Only the lines that hold every needle are parsed."""
    for segment in reversed(segments_of(host)):
        number = int(segment.stem)
        if end and number > end[0]:
            continue
        folded = (content := segment.read_bytes()).lower()
        if not all(needle in folded for needle in needles):
            continue
        lowered = folded.split(b"\n")
        rows: Sequence[int] = range(len(lowered))[: end[1] if end and number == end[0] else None]
        for needle in needles:
            rows = [row for row in rows if needle in lowered[row]]
        lines = content.split(b"\n") if rows else []
        for row in reversed(rows):
            for entry in parse_entries([lines[row]], host.name):
                yield entry, (number, row)
