"""The path guard."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from promus_core.config import Config
from promus_core.errors import ToolError
from promus_core.files import make_private_folder
from promus_core.principals import Operator, Principal
from promus_core.tools.paths.places import Inode, Places, PlaceSet, fold, locked_folder
from promus_core.tools.paths.repositories import repository_settings

MAX_PATH_LENGTH = 4096

# Linux can pass through a folder that it may not list.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class PathGuard:
    """`launch_folder` is where the operator started the agent, or None for an unattended turn.

    A command can swap a link at any moment. So `resolve` a path once, `check` the result, and
    reach it only through `open` or `open_folder`, which follow no link.
    """

    def __init__(self, config: Config, principal: Principal, launch_folder: Path | None) -> None:
        self._config = config
        self._principal = principal
        self._launch_folder = launch_folder

    @cached_property
    def roots(self) -> tuple[Path, ...]:
        """The workspace: the working folder, then any that the config lists."""
        if not isinstance(self._principal, Operator):
            return (self._make_own_folder(),)
        suits = self.places.suits_a_workspace
        launch = self._launch_folder and _real(self._launch_folder)
        first = launch if launch and suits(launch) else self._make_own_folder()
        listed = [Path(os.path.abspath(os.path.expanduser(f))) for f in self._config.workspace]
        usable = {folder: real for folder in listed if suits(real := _real(folder))}
        # A command could point a folder that lies within the workspace anywhere it liked.
        writable = {first, *usable.values()}
        fixed = (
            real
            for folder, real in usable.items()
            if writable.isdisjoint(map(_real, folder.parents))
        )
        return tuple(dict.fromkeys((first, *fixed)))

    @cached_property
    def places(self) -> Places:
        """What a sandbox must hide, and must keep from changing."""
        return Places(self._config)

    @cached_property
    def import_path(self) -> PlaceSet:
        """The workspace's part of `sys.path`. A module written there would run beside the keys."""
        return PlaceSet(entry for entry in sys.path if self.is_inside(_real(Path(entry))))

    repository_settings = staticmethod(repository_settings)
    locked_folder = staticmethod(locked_folder)

    def resolve(self, path: str | Path) -> Path:
        """The absolute path with no link or `..` in it. It need not exist."""
        if "\0" in str(path) or len(str(path)) > MAX_PATH_LENGTH:
            raise ToolError(f"{str(path)!r:.100} is too long or holds a NUL. Give a plain path.")
        real = _real(self.roots[0] / os.path.expanduser(path))
        # At a loop, realpath gives up and leaves the remaining links in.
        if any(map(os.path.islink, (real, *real.parents))):
            raise ToolError(f"{path} leads through a loop of links. Give another path.")
        return real

    def check(self, path: Path, *, write: bool) -> bool:
        """Whether `path` is in the workspace. Raises `ToolError` if no approval could allow it."""
        real = self.resolve(path)
        self._refuse_unless_visible(real)
        if write and self.places.read_only.covers(real, below=self._own_folder):
            raise ToolError(
                f"{path} is Promus's own code, or runs by itself, so no tool may change it. "
                "Ask the operator to."
            )
        if write and self.import_path.covers(real):
            raise ToolError(
                f"{path} is on this program's sys.path, so no tool may change it. Ask the operator "
                "to start the program in another folder than its code's, or with `python -P`."
            )
        if write and self._is_repository_setting(real):
            raise ToolError(
                f"{path} belongs to git, so no file tool may change it. Use git's commands, or "
                "ask the operator to change hooks and config."
            )
        return self.is_inside(real)

    def is_inside(self, real: Path) -> bool:
        return any(real.is_relative_to(root) for root in self.roots)

    def can_see(self, real: Path) -> bool:
        return (isinstance(self._principal, Operator) or self.is_inside(real)) and not (
            self.places.hidden.covers(real, below=self._own_folder)
        )

    def open(self, real: Path) -> BinaryIO:
        """Open a resolved path's regular file to read. Raises `ToolError` or `OSError`."""
        self._refuse_unless_visible(real)
        with self.open_folder(real.parent) as folder:
            # Merely opening a device or a pipe can block, or do something.
            _require_file(real, os.stat(real.name or ".", dir_fd=folder, follow_symlinks=False))
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            descriptor = os.open(real.name, flags, dir_fd=folder)
        try:
            _require_file(real, info := os.fstat(descriptor))
            if info.st_nlink > 1 and (info.st_dev, info.st_ino) in self._hard_linked_secrets:
                raise _hidden(real)
        except BaseException:
            os.close(descriptor)
            raise
        return os.fdopen(descriptor, "rb")

    @staticmethod
    @contextmanager
    def open_folder(real: Path, *, create: bool = False) -> Iterator[int]:
        """A descriptor for `dir_fd`, reached through no link. The caller checks what it touches."""
        descriptor = os.open("/", _FOLDER)
        try:
            for name in real.parts[1:]:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                parent, descriptor = descriptor, os.open(name, _FOLDER, dir_fd=descriptor)
                os.close(parent)
            yield descriptor
        finally:
            os.close(descriptor)

    def _refuse_unless_visible(self, real: Path) -> None:
        if not (isinstance(self._principal, Operator) or self.is_inside(real)):
            # Without the path, which would tell where the operator's links lead.
            raise ToolError("That path is outside your workspace. Use one inside it.")
        if not self.can_see(real):
            raise _hidden(real)

    def _is_repository_setting(self, real: Path) -> bool:
        if any(fold(name) == ".git" for name in real.parts):
            return True
        if not isinstance(self._principal, Operator):
            return False
        settings = (path for folder in real.parents for path in repository_settings(folder))
        return PlaceSet(settings).covers(real)

    @cached_property
    def _hard_linked_secrets(self) -> set[Inode]:
        return self.places.hard_linked_secrets()

    @cached_property
    def _own_folder(self) -> Path:
        """The one place inside Promus's state that this principal's tools may use."""
        return _real(self._config.folder.workspace(self._principal))

    def _make_own_folder(self) -> Path:
        make_private_folder(self._own_folder)
        return self._own_folder


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links


def _hidden(real: Path) -> ToolError:
    return ToolError(
        f"{real} is among credentials or Promus's own state, which no tool may touch. "
        "Do without it."
    )


def _require_file(real: Path, info: os.stat_result) -> None:
    if stat.S_ISDIR(info.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(real))
    if not stat.S_ISREG(info.st_mode):
        raise ToolError(f"{real} is not a regular file. Choose another path.")
