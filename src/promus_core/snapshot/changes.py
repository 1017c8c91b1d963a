"""How the folders differ from what was last synced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs

from promus_core.errors import StorageError
from promus_core.home import AgentFolder
from promus_core.snapshot.baseline import Baseline, SlotBase
from promus_core.snapshot.disk import locate, read_file, scan, trusted_stamp
from promus_core.snapshot.paths import (
    GENERATED_INDEX,
    MARKER,
    area_folders,
    in_log,
    in_memory,
    shown_path,
)

_NAMED_FILES = 20


@attrs.frozen
class Changes:
    """One slot's local changes, as paths in a snapshot.

    `lost` files went with their whole folder, or a power cut emptied them and left their time as
    it was, or they are segments of the log. None of these is a change: a sync brings them back.
    `touched` files have their old content under a new stamp.
    """

    written: list[str]
    deleted: list[str]
    lost: list[str]
    touched: dict[str, int]

    @property
    def paths(self) -> list[str]:
        return self.written + self.deleted


@attrs.frozen
class Unsynced:
    """`files` counts memory files; `log` tells of new activity entries or a new checkpoint.

    `paths` names the first few of those files.
    """

    files: int
    log: bool
    paths: tuple[str, ...] = attrs.field(default=(), eq=False)


def count_unsynced(folder: AgentFolder) -> Unsynced:
    """Reads only the files whose stamps have changed, takes no lock and writes nothing."""
    with disk_errors():
        paths: list[tuple[str, str]] = []
        for slot, base in Baseline.of(folder).slots.items():
            changes = find_changes(area_folders(folder, slot), base, now_ns=0)
            paths += [(slot, path) for path in changes.paths + changes.lost]
    files = [shown_path(slot, path) for slot, path in paths if in_memory(path)]
    return Unsynced(len(files), len(paths) > len(files), tuple(files[:_NAMED_FILES]))


def find_changes(folders: dict[str, Path], base: SlotBase, now_ns: int) -> Changes:
    found: dict[str, int] = {}
    for area, folder in folders.items():
        if folder.is_symlink():
            raise StorageError(f"{folder} is a link, which no sync follows. Move the folder here.")
        found |= scan(folder, area)
    found.pop(GENERATED_INDEX, None)

    known = base.stamps
    suspects = [path for path, stamp in found.items() if known.get(path) != stamp]
    entries = base.tree.look_up(path for path in suspects if path in known)
    touched, torn = {}, set()
    for path, entry in entries.items():
        with suppress(OSError):  # then it counts as written, and the sync says what is wrong
            file = read_file(locate(folders, path))
            if file.content == entry.content:
                touched[path] = trusted_stamp(file.status, now_ns)
            elif entry.size and not file.data and file.status.st_mtime_ns == entry.modified_ns:
                torn.add(path)

    nothing_gone = len(found) - len(suspects) + len(entries) == len(known)
    gone = [] if nothing_gone else sorted(known.keys() - found.keys())
    intact = tuple(f"{area}/" for area in folders if os.path.exists(folders[area] / MARKER))
    deleted = {path for path in gone if path.startswith(intact) and not in_log(path)}
    return Changes(
        written=sorted(path for path in suspects if path not in touched and path not in torn),
        deleted=sorted(deleted),
        lost=[path for path in gone if path not in deleted] + sorted(torn),
        touched=touched,
    )


def mark_folders(folders: dict[str, Path]) -> None:
    """From now on, a file that is missing from one of these folders was deleted."""
    for folder in folders.values():
        with suppress(FileExistsError, FileNotFoundError):
            (folder / MARKER).touch(mode=0o600, exist_ok=False)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot use {str(error.filename or 'the disk')!r}: {error.strerror}. "
            "Check the disk's free space and the permissions."
        ) from error
