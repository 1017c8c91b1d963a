"""Brings published files into the folders, and keeps whatever was changed here meanwhile.

Incoming files are first gathered beside each folder. Moving them in can be repeated after a crash.
"""

import os
import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import attrs
import msgspec

from promus_core.files import TEMPORARY_PREFIX, make_private_folder
from promus_core.snapshot.baseline import Baseline
from promus_core.snapshot.disk import locate, read_file
from promus_core.snapshot.paths import ACTIVITY, in_log, in_memory, shown_path
from promus_core.snapshot.records import Entry
from promus_core.storage import digest_of

_EMPTY = digest_of(b"")
_COPY_NAME = re.compile(r"\.conflict-[0-9a-f]{8}\d*(?:\.[^./]*)?(?:/|\Z)")


@attrs.frozen
class Conflict:
    """Both hosts changed `path`. It now holds the published text, and `copy` holds this host's."""

    path: str
    copy: str

    def __str__(self) -> str:
        return f"Two hosts changed {self.path}. This host's text is in {self.copy}."


def conflict_copies(base: Baseline) -> list[str]:
    """The published copies, from any host, that nobody has yet merged and deleted."""
    return [
        shown_path(slot, path)
        for slot, known in base.slots.items()
        for path in sorted(filter(_COPY_NAME.search, known.stamps))
        if in_memory(path)
    ]


class Plan(msgspec.Struct, frozen=True):
    """What remains to do in one slot, besides moving the gathered files in.

    A local file is replaced or deleted only while it has the digest given in `expendable`.
    """

    expendable: dict[str, bytes] = {}
    deletions: list[str] = []
    in_the_way: list[str] = []


class Arrivals:
    """The files gathered for one slot."""

    def __init__(self, slot: str, folders: dict[str, Path]) -> None:
        self._slot = slot
        self._folders = folders
        # Beside each folder, so that a rename never crosses file systems.
        self._staging = {
            area: folder.with_name(f"{TEMPORARY_PREFIX}incoming-{folder.name}")
            for area, folder in folders.items()
        }
        self._made: set[str] = set()
        self.gathered: dict[str, os.stat_result] = {}
        self.conflicts: list[Conflict] = []

    def gather(self, entry: Entry, content: bytes) -> None:
        place = locate(self._staging, entry.path)
        if (parent := place.rpartition("/")[0]) not in self._made:
            make_private_folder(Path(parent))
            self._made.add(parent)
        mode = 0o700 if entry.executable else 0o600
        descriptor = os.open(place, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
            os.utime(descriptor, ns=(entry.modified_ns, entry.modified_ns))
            self.gathered[entry.path] = os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def discard(self) -> None:
        for staging in self._staging.values():
            with suppress(FileNotFoundError):
                shutil.rmtree(staging)

    def make_room(self, plan: Plan) -> None:
        for path in plan.deletions:
            target = Path(locate(self._folders, path))
            parents = target.parents[: path.count("/") - 1]
            if in_log(path) or any(parent.is_symlink() for parent in parents):
                continue
            if _digest(target) == plan.expendable[path]:
                target.unlink()
                with suppress(OSError):  # at the first folder that still holds something
                    for parent in parents:
                        parent.rmdir()
        for path in plan.in_the_way:
            area = path.partition("/")[0]
            if os.path.lexists(target := Path(locate(self._folders, path))):
                self._set_aside(area, target)

    def move_in(self, plan: Plan) -> None:
        for area, staging in self._staging.items():
            if staging.is_dir():
                self._move(area, staging, self._folders[area], plan)
        self.discard()

    def _move(self, area: str, source: Path, target: Path, plan: Plan) -> None:
        if source.is_dir():
            if target.is_dir() and not target.is_symlink():
                for name in os.listdir(source):
                    self._move(area, source / name, target / name, plan)
                return
            if os.path.lexists(target):
                self._set_aside(area, target)
        elif area == ACTIVITY and os.path.lexists(target):
            # The log only grows. A segment that is not replaced stays open for its writer.
            here, incoming = _content(target), source.read_bytes()
            if here is not None and here.startswith(incoming):
                return
            if here is None or not incoming.startswith(here):
                self._set_aside(area, target)
        elif os.path.lexists(target):
            expendable = plan.expendable.get(self._path(area, target), _EMPTY)
            if _digest(target) not in {_digest(source), expendable, _EMPTY} - {None}:
                self._set_aside(area, target)
        os.replace(source, target)

    def _set_aside(self, area: str, target: Path) -> None:
        mark = (_digest(target) or os.urandom(4)).hex()[:8]
        stem, suffix = target.stem[:40], target.suffix[:10]
        for attempt in count():
            copy = target.with_name(f"{stem}.conflict-{mark}{attempt or ''}{suffix}")
            if not os.path.lexists(copy):
                break
        target.rename(copy)
        paths = (shown_path(self._slot, self._path(area, each)) for each in (target, copy))
        self.conflicts.append(Conflict(*paths))

    def _path(self, area: str, place: Path) -> str:
        return f"{area}/{place.relative_to(self._folders[area])}"


def _content(place: Path) -> bytes | None:
    try:
        return read_file(str(place)).data
    except OSError:
        return None


def _digest(place: Path) -> bytes | None:
    content = _content(place)
    return None if content is None else digest_of(content)
