"""What every principal can do with notes. Subclasses decide which notes those are."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from promus_core.errors import NoteError, StorageError
from promus_core.files import write_atomically
from promus_core.memory import disk, frontmatter
from promus_core.memory.catalog import Catalog
from promus_core.memory.disk import UnusableError
from promus_core.memory.frontmatter import Document
from promus_core.memory.fulltext import full_text_query, snippet
from promus_core.memory.notes import MAX_DESCRIPTION_CHARS, Hit, Note, NoteInfo, make_note
from promus_core.memory.paths import (
    AGENT,
    IDENTITY,
    PERSONA,
    in_skills,
    note_path,
    partition_of,
    path_key,
)
from promus_core.memory.previews import Previews
from promus_core.memory.text import tidy
from promus_core.memory.versions import Version, Versions

MAX_HITS = 100
WRITE_LOCK = "memory"

# Named here because `list` means the method inside a view.
Hits: TypeAlias = list[Hit]
Infos: TypeAlias = list[NoteInfo]
Notes: TypeAlias = list[Note]
Paths: TypeAlias = list[str]
History: TypeAlias = list[Version]


class View(ABC):
    """One principal's notes."""

    def __init__(self, catalog: Catalog, previews: Previews, versions: Versions) -> None:
        self._catalog = catalog
        self._previews = previews
        self._versions = versions

    def save(
        self, path: str, content: str, description: str | None = None, *, whole: bool = False
    ) -> Note:
        """Write a note. Frontmatter keys that `content` leaves out stay, unless it is `whole`."""
        with self._writing():
            path = self._spell(self._own(path))
            file = self._file(path)
            earlier = _existing(file, path)
            text = _compose(path, content, description, None if whole else earlier)
            data = _encode(text, path)
            now = time.time_ns()
            note = make_note(path, text, len(data), now / 1e9)
            self._admit(note, earlier)
            if earlier is not None and earlier != data:
                self._versions.keep(path, earlier)
            if earlier != data:
                write_atomically(Path(file), data)
                os.utime(file, ns=(now, now))  # finer than the file system's clock: see `stamp`
            self._changed(path)
        return note

    def read(self, path: str) -> Note:
        wanted = note_path(path)
        note = self._load(wanted) or self._load(self._spell(wanted, rescan=True))
        if note is None:
            raise _missing(wanted)
        return note

    def delete(self, path: str) -> None:
        with self._writing():
            path = self._spell(self._own(path))
            file = self._file(path)
            earlier = _existing(file, path)
            if earlier is None:
                raise _missing(path)
            self._versions.keep(path, earlier)
            os.unlink(file)
            with suppress(OSError):  # a folder that still holds something
                for folder in Path(file).parents[: path.count("/") - 1]:
                    folder.rmdir()
            self._changed(path)

    def list(self, prefix: str = "") -> Infos:
        """The notes whose path starts with `prefix`, in order of path."""
        start = path_key(prefix.removeprefix("./"))
        notes = (note for note in self._infos() if path_key(note.path).startswith(start))
        return sorted(notes, key=lambda note: note.path)

    def search(self, query: str, limit: int = 10) -> Hits:
        """The notes that best match any words of `query`, best first."""
        notes = self._search(full_text_query(query), max(0, min(limit, MAX_HITS)))
        return [Hit(note.path, note.description, snippet(note.body, query)) for note in notes]

    @abstractmethod
    def index(self) -> str:
        """A bounded list of the notes, one a line, for the prompt."""

    def persona(self) -> str:
        preview = self._previews.get(PERSONA, f"{self._catalog.root}/{PERSONA}")
        return preview.opening if preview else ""

    def identity(self) -> str:
        preview = self._previews.get(IDENTITY, f"{self._catalog.root}/{IDENTITY}")
        return preview.opening if preview and self._sees(preview.info) else ""

    def sensitivity(self, path: str, content: str | None = None) -> str | None:
        """Why the operator must approve saving `content`, or deleting if it is None.

        Raises NoteError if this principal cannot write to `path` at all.
        """
        path = self._own(path)
        if partition_of(path) != AGENT:
            return None
        if path in (PERSONA, IDENTITY):
            return f"it changes the agent's {Path(path).stem}"
        if in_skills(path):
            return "it changes a skill"
        path = self._spell(path, rescan=True)
        earlier = _existing(self._file(path), path)
        if (document := _parse(earlier)) and document.may_be_public:
            return "it changes a public note, which guests and peers can read"
        if content and frontmatter.parse(_compose(path, content, None, earlier)).may_be_public:
            return "it makes a note public, so that guests and peers can read it"
        return None

    def versions(self, path: str | None = None) -> History:
        """What saves and deletes replaced, newest first: of one note, or of all."""
        with self._writing():
            return self._versions.newest_first(None if path is None else self._own(path))

    def read_version(self, version: str) -> str:
        """The whole text of the version with this id. Save it to bring it back."""
        with self._writing():
            return self._versions.read(version)

    def _own(self, path: str) -> str:
        """Check a path that this principal wants to change."""
        return note_path(path)

    def _spell(self, path: str, *, rescan: bool = False) -> str:
        """Use an existing note's case and accents, so that macOS and Linux hold the same notes."""
        if path in (PERSONA, IDENTITY) or in_skills(path):
            return path
        spellings = self._spellings(path, rescan)
        return spellings[0] if spellings and path not in spellings else path

    def _load_all(self, paths: Iterable[str]) -> Notes:
        notes = []
        for path in paths:
            with suppress(NoteError):  # changed by hand since it was listed
                notes.append(self._load(path))
        return [note for note in notes if note]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._catalog.locked(WRITE_LOCK):
                yield
        except (FileExistsError, NotADirectoryError) as error:
            raise NoteError("A folder in that path is a file. Choose another path.") from error
        except OSError as error:
            raise StorageError(
                f"Cannot write to the agent's memory: {error.strerror}. "
                "Check the disk's free space and the permissions."
            ) from error

    @abstractmethod
    def _file(self, path: str) -> str: ...

    @abstractmethod
    def _sees(self, note: NoteInfo) -> bool: ...

    @abstractmethod
    def _load(self, path: str) -> Note | None: ...

    @abstractmethod
    def _spellings(self, path: str, rescan: bool) -> Paths: ...

    @abstractmethod
    def _infos(self) -> Infos: ...

    @abstractmethod
    def _search(self, match: str, limit: int) -> Notes: ...

    @abstractmethod
    def _admit(self, note: Note, earlier: bytes | None) -> None:
        """Raise if the note cannot be saved here."""

    @abstractmethod
    def _changed(self, path: str) -> None: ...


def _existing(file: str, path: str) -> bytes | None:
    found = disk.read_bytes(file, path)
    return found[0] if found else None


def _parse(data: bytes | None) -> Document | None:
    try:
        return frontmatter.parse(disk.decode(data, "")) if data else None
    except UnusableError:
        return None  # it can still be replaced, and its bytes are kept as a version


def _compose(path: str, content: str, description: str | None, earlier: bytes | None) -> str:
    disk.check_size(len(content), path)
    if description and len(description) > MAX_DESCRIPTION_CHARS:
        raise NoteError(
            f"A description has at most {MAX_DESCRIPTION_CHARS} characters. Shorten it."
        )
    return frontmatter.compose(tidy(content), description, _parse(earlier))


def _encode(text: str, path: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        raise UnusableError(path, line, "it is not valid Unicode. Send it as UTF-8") from error
    disk.check_size(len(data), path)
    return data


def _missing(path: str) -> NoteError:
    return NoteError(f"There is no note {path}. Search the memory to find the right path.")
