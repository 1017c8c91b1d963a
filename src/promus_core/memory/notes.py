"""A note: one markdown file that has been read and has passed the threat scan."""

import re
from typing import Literal, TypeAlias

import attrs

from promus_core.memory import disk, frontmatter
from promus_core.memory.disk import Problem, UnusableError
from promus_core.memory.frontmatter import Document
from promus_core.memory.paths import AGENT, PERSONA, in_skills, partition_of
from promus_core.memory.text import one_line
from promus_core.memory.threats import find_threat

Visibility: TypeAlias = Literal["public", "private"]

MAX_TITLE_CHARS = 200
MAX_DESCRIPTION_CHARS = 1024

_HEADING = re.compile(r"\s*+#{1,6}[ \t]++(.{1,400})")
_PROSE = re.compile(r"^[ \t]*+(?!#{1,6}[ \t]|[-=*_`~]{3})(\S.{0,400})", re.MULTILINE)


@attrs.frozen
class NoteInfo:
    """`size` is in bytes, and `modified` in seconds since the epoch."""

    path: str
    title: str
    description: str
    visibility: Visibility
    pinned: bool
    size: int
    modified: float


@attrs.frozen
class Note(NoteInfo):
    """`text` is the whole file, and `body` what follows its frontmatter."""

    body: str
    text: str
    tags: tuple[str, ...]
    warning: Problem | None = attrs.field(default=None, repr=False)

    @property
    def info(self) -> NoteInfo:
        return NoteInfo(
            self.path,
            self.title,
            self.description,
            self.visibility,
            self.pinned,
            self.size,
            self.modified,
        )


@attrs.frozen
class NotePage:
    notes: list[NoteInfo]
    total: int


@attrs.frozen
class Hit:
    path: str
    description: str
    snippet: str


def is_shared(note: NoteInfo) -> bool:
    """Whether guests and peers see this note. Skills reach them through `Skills` alone."""
    return note.visibility == "public" and not in_skills(note.path)


def load_note(path: str, file: str) -> Note | None:
    found = disk.read_bytes(file, path)
    if found is None:
        return None
    data, status = found
    return make_note(path, disk.decode(data, path), len(data), status.st_mtime)


def make_note(path: str, text: str, size: int, modified: float) -> Note:
    document = scanned(text, path, path)
    heading = _HEADING.match(document.body)
    title = document.text("title") or document.text("name") or (heading[1] if heading else "")
    description = document.text("description") or first_line(document.body) or title
    public = path == PERSONA or (partition_of(path) == AGENT and document.is_public)
    doubt = document.doubt
    return Note(
        path,
        one_line(title or path.rpartition("/")[2][:-3], MAX_TITLE_CHARS),
        one_line(description, MAX_DESCRIPTION_CHARS),
        "public" if public else "private",
        document.is_on("pinned"),
        size,
        modified,
        document.body,
        text,
        document.tags,
        Problem(path, doubt.line, f"{doubt.cause}, so the note is private") if doubt else None,
    )


def scanned(text: str, name: str, label: str) -> Document:
    """Parse a file, if its text, the `name` it is shown by, and its decoded values are clean."""
    if threat := find_threat(text):
        raise UnusableError(label, threat.line, f"{threat}. Reword that line")
    document = frontmatter.parse(text)
    # Escapes and folded lines read otherwise once YAML has decoded them.
    decoded = [v for field in document.fields for v in field.values if v not in field.source]
    if threat := find_threat(".\n".join([name, *decoded])):
        place = "path" if threat.line == 1 else "frontmatter"
        raise UnusableError(label, 1, f"{threat}. Reword its {place}")
    return document


def first_line(body: str) -> str:
    """The first line that is neither a heading nor a rule."""
    match = _PROSE.search(body)
    return match[1] if match else ""
