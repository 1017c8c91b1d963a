"""The start of recently used notes, read again only when their file has changed."""

import os
from functools import lru_cache

import attrs

from promus_core.memory import disk
from promus_core.memory.catalog import read_listed
from promus_core.memory.notes import NoteInfo
from promus_core.memory.paths import IDENTITY, PERSONA

MAX_PERSONA_CHARS = 8000
_KEPT = 4096


@attrs.frozen
class Preview:
    """`opening` is the bounded body of the persona or the identity, and empty for other notes."""

    info: NoteInfo
    opening: str


class Previews:
    def __init__(self) -> None:
        self.at_stamp = lru_cache(_KEPT)(_read)

    def get(self, path: str, file: str) -> Preview | None:
        """None if the note is missing or must stay out of prompts."""
        try:
            return self.at_stamp(path, file, disk.stamp(os.lstat(file)))
        except OSError:
            return None

    def clear(self) -> None:
        self.at_stamp.cache_clear()


def _read(path: str, file: str, _stamp: int) -> Preview | None:
    reading = read_listed(path, file)
    if not (reading and reading.note):
        return None
    opening = reading.note.body.strip() if path in (PERSONA, IDENTITY) else ""
    if len(opening) > MAX_PERSONA_CHARS:
        opening = f"{opening[:MAX_PERSONA_CHARS]}\n(Cut short: read {path} for the rest.)"
    return Preview(reading.note.info, opening)
