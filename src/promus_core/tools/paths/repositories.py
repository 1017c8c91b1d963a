"""The files through which a git repository runs programs."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_SETTINGS = ("hooks", "config", "commondir")
_HOOKS_PATH = re.compile(r'^[ \t]*hookspath[ \t]*=[ \t]*"?([^"#;\r\n]+)', re.I | re.M)
_INCLUDE = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"#;\r\n]+)', re.I | re.M)
_MAX_CONFIG_BYTES = 1_000_000


def repository_settings(folder: Path) -> list[Path]:
    """The hooks and config files of the repository in `folder`, if any. Some may not exist yet."""
    dot_git = folder / ".git"
    if os.path.isfile(dot_git):  # a submodule or a linked worktree
        named = _read(dot_git).removeprefix("gitdir:").strip()
        return [dot_git, *_settings_of(folder / named, folder)]
    if os.path.isdir(dot_git):
        return list(_settings_of(dot_git, folder))
    is_bare = os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")
    return list(_settings_of(folder, folder)) if is_bare else []


def _settings_of(git_folder: Path, worktree: Path) -> Iterator[Path]:
    config = _read(git_folder / "config")
    names = (*_SETTINGS, "config.worktree") if "worktreeconfig" in config.lower() else _SETTINGS
    unlisted: list[OSError] = []
    for folder in (git_folder, *_nested_git_folders(git_folder, unlisted.append)):
        yield from (folder / name for name in names)
    yield from (Path(error.filename) for error in unlisted if isinstance(error, PermissionError))
    with suppress(OSError), os.scandir(git_folder / "hooks") as hooks:
        yield from (Path(hook.path) for hook in hooks if hook.is_symlink())
    for pattern, base in ((_HOOKS_PATH, worktree), (_INCLUDE, git_folder)):
        yield from (base / os.path.expanduser(path.strip()) for path in pattern.findall(config))


def _nested_git_folders(git_folder: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    for kind in ("modules", "worktrees"):
        for folder, children, files in os.walk(git_folder / kind, onerror=failed):
            if "HEAD" in files:
                children[:] = [child for child in children if child == "modules"]
                yield Path(folder)


def _read(path: Path) -> str:
    try:
        # Without blocking, since a command may have left a pipe here.
        with open(
            path, "rb", 0, opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)
        ) as file:
            return os.fsdecode(file.read(_MAX_CONFIG_BYTES) or b"").replace("\0", "")
    except OSError:
        return ""
