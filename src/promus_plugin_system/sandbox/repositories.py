"""Keeps commands from changing what git runs in the operator's repositories."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs

from promus_core.tools import PathGuard

MAX_DEPTH = 3
MAX_FOLDERS = 500
MAX_WRITABLE_REPOSITORIES = 64  # each costs several mounts, and a frozen one only one

_SKIPPED = ("node_modules", "__pycache__", "venv")


@attrs.frozen
class Protection:
    repositories: set[Path]
    frozen: set[Path] = attrs.field(factory=set)
    pinned: set[Path] = attrs.field(factory=set)


class Repositories:
    """Call `protect` before each program and `repair` after it.

    Repositories that the programs themselves make stay theirs to configure and to delete.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._operators: set[Path] = set()
        self._agents: set[Path] = set()
        self._running = 0
        # A mount can hold neither a link nor an absence, so these are put back afterwards. The
        # record lasts while any program runs, or one could pass off another's change as the start.
        self._watched: dict[Path, str | None] = {}

    def protect(self, guard: PathGuard) -> Protection:
        protection = Protection(_find(guard))
        with self._lock:
            self._agents &= protection.repositories
            self._operators = {folder for folder in self._operators if _remains(guard, folder)}
            self._operators |= protection.repositories - self._agents
            above = {folder for root in guard.roots for folder in (root, *root.parents)}
            nested = sorted(filter(guard.is_inside, self._operators - above))
            locked = (guard.locked_folder(f / ".git/config") for f in (*above, *nested))
            protection.frozen.update(filter(None, locked))
            nested = [folder for folder in nested if _is_real(folder)]
            protection.frozen.update(nested[MAX_WRITABLE_REPOSITORIES:])
            for folder in (*(above - self._agents), *nested[:MAX_WRITABLE_REPOSITORIES]):
                for setting in guard.repository_settings(folder):
                    self._cover(guard, setting, protection)
            self._running += 1
        return protection

    def repair(self, guard: PathGuard, protection: Protection) -> list[str]:
        """Says what it had to put back."""
        with self._lock:
            changed = [path for path, was in self._watched.items() if _put_back(guard, path, was)]
            self._running -= 1
            if not self._running:
                self._watched.clear()
            # One of the operator's can come back into view, as when 500 folders are deleted.
            self._agents |= _find(guard) - protection.repositories - self._operators
        return [f"{path} decides what git runs, so the change to it was undone" for path in changed]

    def _cover(self, guard: PathGuard, setting: Path, protection: Protection) -> None:
        real = Path(os.path.realpath(setting))
        if locked := guard.locked_folder(setting) or guard.locked_folder(real):
            protection.frozen.add(locked)
            return
        for route in {setting, real}:
            folder = Path("/")
            for name in route.parts[1:]:
                step = Path(os.path.normpath(folder / name))
                if guard.is_inside(folder) and not _is_real(step):
                    self._watched.setdefault(step, _link_target(step))
                    protection.pinned.add(folder)
                if not os.path.exists(step):
                    break
                folder = Path(os.path.realpath(step)) if os.path.islink(step) else step
        if os.path.exists(real):
            protection.frozen.add(real)


def _find(guard: PathGuard) -> set[Path]:
    found = set()
    pending = deque((root, 0) for root in guard.roots)
    for _ in range(MAX_FOLDERS):
        if not pending:
            break
        folder, depth = pending.popleft()
        if _is_repository(folder):
            found.add(folder)
        if depth < MAX_DEPTH and len(pending) < MAX_FOLDERS:
            pending += ((folder / name, depth + 1) for name in _subfolders(folder))
    return found


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(f"{folder}/.git") or os.path.lexists(f"{folder}/HEAD")


def _remains(guard: PathGuard, folder: Path) -> bool:
    return _is_repository(folder) or guard.locked_folder(folder / ".git") is not None


def _subfolders(folder: Path) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            skipped = entry.name.startswith(".") or entry.name in _SKIPPED
            if not skipped and entry.is_dir(follow_symlinks=False):
                yield entry.name


def _is_real(path: Path) -> bool:
    return os.path.exists(path) and os.path.realpath(path) == str(path)


def _link_target(path: Path) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _put_back(guard: PathGuard, path: Path, target: str | None) -> bool:
    """What a program left there is renamed, not deleted, in case the operator wrote it."""
    for _ in path.parents:
        if locked := guard.locked_folder(path):
            with suppress(OSError):
                locked.chmod(locked.stat().st_mode | 0o700)
    exists = os.path.lexists(path)
    if _link_target(path) == target and exists == (target is not None):
        return False
    with suppress(FileNotFoundError, NotADirectoryError), guard.open_folder(path.parent) as folder:
        # Its owner could have made the folder unwritable, to keep the change in place.
        os.chmod(".", os.stat(folder).st_mode | 0o700, dir_fd=folder)
        if exists:
            aside = f"{path.name}.refused-{os.urandom(4).hex()}"
            os.rename(path.name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        if target is not None:
            os.symlink(target, path.name, dir_fd=folder)
    return True
