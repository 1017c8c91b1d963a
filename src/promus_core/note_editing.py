"""Saving a note from an editor, which shows the whole file and may stay open for long."""

import hashlib

from promus_core.errors import NoteError
from promus_core.memory import Memory, Note

__all__ = ["revision_of", "save_edit"]


def revision_of(note: Note) -> str:
    return hashlib.sha256(note.text.encode()).hexdigest()


def save_edit(memory: Memory, path: str, text: str, revision: str | None) -> Note:
    """Make `text` the whole note, unless that has changed since it was at `revision`.

    A new note has no revision.
    """
    if not memory.locate(path).exists():
        return memory.save(path, text)
    earlier = memory.read(path)
    if revision is None:
        raise NoteError(f"{earlier.path} already exists. Choose another path.")
    if revision != revision_of(earlier):
        raise NoteError(f"{earlier.path} changed while you edited it. Copy your text, and reload.")
    return memory.save(path, text, whole=True)
