"""Saving a note from an editor, which shows the whole file and may stay open for long."""

import hashlib

from promus_core.errors import NoteError, PromusError
from promus_core.memory import Memory, Note, frontmatter
from promus_core.memory.text import tidy

__all__ = ["revision_of", "save_edit"]


def revision_of(note: Note) -> str:
    return hashlib.sha256(note.text.encode()).hexdigest()


def save_edit(memory: Memory, path: str, text: str, revision: str | None) -> Note:
    """Make `text` the whole note, unless that has changed since it was at `revision`.

    Unlike `Memory.save`, it drops the frontmatter that `text` leaves out. A new note has no
    revision.
    """
    if not memory.locate(path).exists():
        return memory.save(path, text)
    earlier, text = memory.read(path), tidy(text)
    if revision is None:
        raise NoteError(f"{earlier.path} already exists. Choose another path.")
    if revision != revision_of(earlier):
        raise NoteError(f"{earlier.path} changed while you edited it. Copy your text, and reload.")
    if frontmatter.compose(text, None, frontmatter.parse(earlier.text)) == text:
        return memory.save(path, text)
    memory.delete(path)  # which keeps its text among the versions
    try:
        return memory.save(path, text)
    except PromusError:
        memory.save(path, earlier.text)
        raise
