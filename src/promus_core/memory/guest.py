"""A guest's or peer's view: their own scope as `user/`, and the public part of `agent/`.

A scope is small and is never put in the cache. So no index holds a guest's words, and guests cost
no open file and do not slow each other down.
"""

import os
from pathlib import Path

from promus_core.errors import LimitError, NoteError
from promus_core.memory import disk, index, tables
from promus_core.memory.catalog import Catalog, note_stamps
from promus_core.memory.notes import Note, NoteInfo, is_shared, load_note
from promus_core.memory.paths import AGENT, USER, partition_of, path_key
from promus_core.memory.previews import Previews
from promus_core.memory.tables import SHARED
from promus_core.memory.versions import Versions
from promus_core.memory.view import Infos, Notes, Paths, View

MAX_NOTES = 500
_MAX_VERSIONS, _MAX_VERSION_BYTES = 50, 1024 * 1024


class GuestView(View):
    def __init__(
        self, catalog: Catalog, previews: Previews, scope: Path, max_bytes: int | None
    ) -> None:
        versions = Versions(scope / ".versions", _MAX_VERSIONS, _MAX_VERSION_BYTES)
        super().__init__(catalog, previews, versions)
        self._scope = str(scope)
        self._max_bytes = max_bytes

    def index(self) -> str:
        listed, total = self._catalog.top(SHARED)
        shared = self._still_shared(listed)
        own = sorted(self._own_infos(), key=lambda n: (not n.pinned, -n.modified, n.path))
        return index.render(shared, total - len(listed) + len(shared)) + index.render(own, len(own))

    def _own(self, path: str) -> str:
        path = super()._own(path)
        if partition_of(path) != USER:
            raise NoteError("Only the operator can change agent/. Use a path under user/.")
        return path

    def _file(self, path: str) -> str:
        partition, _, relative = path.partition("/")
        folder = self._scope if partition == USER else f"{self._catalog.root}/{AGENT}"
        return disk.inside(folder, relative, path)

    def _sees(self, note: NoteInfo) -> bool:
        return is_shared(note)

    def _load(self, path: str) -> Note | None:
        if partition_of(path) == USER:
            return load_note(path, self._file(path))
        try:
            note = load_note(path, self._file(path))
        except NoteError:
            return None  # the error would tell that the file is there
        return note if note and is_shared(note) else None

    def _spellings(self, path: str, rescan: bool) -> Paths:
        if partition_of(path) == USER:
            key = path_key(path)
            return sorted(name for name in self._entries() if path_key(name) == key)
        spellings = self._catalog.query(lambda tables: tables.spellings(path))
        return [note.path for note in self._load_all(spellings)]

    def _infos(self) -> Infos:
        shared = self._catalog.query(lambda tables: tables.notes(SHARED))
        return self._still_shared(shared) + self._own_infos()

    def _search(self, match: str, limit: int) -> Notes:
        shared = self._catalog.query(lambda tables: tables.search(match, limit, shared=True))
        return tables.rank(self._load_all([*sorted(self._entries()), *shared]), match, limit)

    def _admit(self, note: Note, earlier: bytes | None) -> None:
        entries = self._entries()
        if earlier is None and len(entries) >= MAX_NOTES:
            raise LimitError(f"There is room for {MAX_NOTES} notes. Merge or delete some.")
        growth = note.size - len(earlier or b"")
        if self._max_bytes is not None and growth > 0:
            used = sum(entry.stat(follow_symlinks=False).st_size for entry in entries.values())
            if used + growth > self._max_bytes:
                raise LimitError(
                    f"With this the notes would take {used + growth:,} bytes, and the quota is "
                    f"{self._max_bytes:,}. Shorten or delete some."
                )

    def _changed(self, path: str) -> None:
        """Nothing to record: a scope is read from its files each time."""

    def _entries(self) -> dict[str, os.DirEntry[str]]:
        return disk.walk(self._scope, f"{USER}/")

    def _own_infos(self) -> Infos:
        previews = (
            self._previews.at_stamp(path, self._scope + path.removeprefix(USER), stamp)
            for path, stamp in note_stamps(self._scope, USER).items()
        )
        return [preview.info for preview in previews if preview]

    def _still_shared(self, notes: Infos) -> Infos:
        """The cache may lag behind a hand edit, and one that hides a note must count at once."""
        previews = (self._previews.get(n.path, f"{self._catalog.root}/{n.path}") for n in notes)
        return [preview.info for preview in previews if preview and is_shared(preview.info)]
