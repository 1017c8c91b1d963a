"""An agent's memory as a whole, which is also the operator's view of it."""

import os
import shutil
from pathlib import Path
from typing import Self, TypeAlias

from promus_core.config import Config
from promus_core.errors import NoteError
from promus_core.files import make_private_folder, write_atomically
from promus_core.memory import disk
from promus_core.memory.catalog import Catalog
from promus_core.memory.disk import Problem
from promus_core.memory.guest import GuestView
from promus_core.memory.notes import Note, NoteInfo, NotePage, load_note
from promus_core.memory.paths import PARTITIONS, PERSONA, in_skills
from promus_core.memory.previews import Previews
from promus_core.memory.skills.skill import check_skill_note
from promus_core.memory.tables import Tables
from promus_core.memory.versions import Versions
from promus_core.memory.view import Infos, Notes, Paths, View
from promus_core.principals import Operator, Principal

Problems: TypeAlias = list[Problem]

_MAX_VERSIONS, _MAX_VERSION_BYTES = 1000, 64 * 1024 * 1024
_STARTER = """\
---
description: Who the agent is and how it works
---
You are {name}, an agent whose memory outlasts any one conversation or machine.

- Be direct and friendly. Lead with the answer, and keep it as short as the question allows.
- Say what you did and what you could not do. When you do not know, say so.
- Remember what will matter later, such as preferences, decisions and corrections. Update a note
  rather than adding a second one, and keep secrets out of notes.
- Ask before doing anything that is costly or hard to undo.
"""


class Memory(View):
    """Safe to share between threads, and with other processes that use the same agent."""

    def __init__(self, config: Config) -> None:
        self._folder = config.folder
        versions = Versions(self._folder.root / "versions", _MAX_VERSIONS, _MAX_VERSION_BYTES)
        super().__init__(Catalog(self._folder), Previews(), versions)

    def view(self, principal: Principal, max_bytes: int | None = None) -> View:
        """The notes of `principal`. `max_bytes` is the room for a guest's or peer's own."""
        if isinstance(principal, Operator):
            return self
        return GuestView(self._catalog, self._previews, self._folder.scope(principal), max_bytes)

    def index(self) -> str:
        return self._catalog.index()

    def page(self, partition: str = "", start: int = 0, limit: int = 50) -> NotePage:
        """Some of the notes of one partition, or of both, in order of path."""
        if partition and partition not in PARTITIONS:
            raise NoteError(f"There is no partition {partition[:40]!r}. Choose user or agent.")
        shelves = (partition,) if partition else PARTITIONS
        return self._catalog.query(
            lambda tables: NotePage(
                tables.page(shelves, start, limit), sum(map(tables.count, shelves))
            )
        )

    def forget(self, principal: Principal) -> None:
        """Remove a guest's or peer's notes, with their earlier versions."""
        if isinstance(principal, Operator):
            raise NoteError("Only a guest or peer can be forgotten. Delete the notes one by one.")
        with self._writing():
            if (scope := self._folder.scope(principal)).exists():
                shutil.rmtree(scope)
        self._previews.clear()

    def locate(self, path: str) -> Path:
        """The file that holds a note, or that would, for an editor to open."""
        return Path(self._file(self._spell(self._own(path), rescan=True)))

    def write_starter(self, name: str) -> None:
        """Create both partitions, and a persona unless there is one."""
        with self._writing():
            for partition in PARTITIONS:
                make_private_folder(self._folder.memory / partition)
            if not os.path.lexists(persona := self._folder.memory / PERSONA):
                write_atomically(persona, _STARTER.format(name=name).encode())
        self.refresh()

    def problems(self) -> Problems:
        """The files that stay out of prompts, or whose frontmatter is doubtful."""
        self.refresh()
        return self._catalog.query(Tables.problems)

    def refresh(self) -> None:
        """Take in outside changes now, and bring each MEMORY.md up to date."""
        self._catalog.refresh()

    def close(self) -> None:
        self._catalog.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _file(self, path: str) -> str:
        partition, _, relative = path.partition("/")
        return disk.inside(f"{self._catalog.root}/{partition}", relative, path)

    def _sees(self, note: NoteInfo) -> bool:
        return True

    def _load(self, path: str) -> Note | None:
        return load_note(path, self._file(path))

    def _spellings(self, path: str, rescan: bool) -> Paths:
        if rescan:
            return self._catalog.query(lambda tables: tables.spellings(path))
        return self._catalog.spellings(path)

    def _infos(self) -> Infos:
        return self._catalog.query(lambda tables: [n for p in PARTITIONS for n in tables.notes(p)])

    def _search(self, match: str, limit: int) -> Notes:
        paths = self._catalog.query(lambda tables: tables.search(match, limit, shared=False))
        return self._load_all(paths)

    def _admit(self, note: Note, earlier: bytes | None) -> None:
        if in_skills(note.path):
            check_skill_note(note)

    def _changed(self, path: str) -> None:
        if not in_skills(path):
            self._catalog.record(path)
