"""The places on this host that tools may not see, or may not change."""

import os
import site
import sys
import sysconfig
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Self, TypeAlias

import attrs

from promus_core.config import Config
from promus_core.home import devnet_folder
from promus_core.tools.paths import known

Inode: TypeAlias = tuple[int, int]

_SOURCE = Path(__file__).parents[3]  # site-packages, or the checkout of an editable install


class PlaceSet:
    """Files and folders, known by their real paths in any letter case, and by their inodes."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.links: set[str] = set()
        """The symbolic links on the way to them."""
        self._resolved = {"/": "/"}
        self._paths = sorted({self._resolve(os.path.abspath(path)) for path in paths})
        self._spellings = {fold(path) for path in self._paths}
        self._inodes = set(filter(None, map(_inode, filter(_is_there, self._paths))))

    @property
    def existing(self) -> list[Path]:
        """The real paths of those that exist now. A locked folder stands for those behind it."""
        return [Path(found) for path in self._paths if (found := _reach(path))]

    def covers(self, real: Path, *, below: Path | None = None) -> bool:
        """Whether `real` is in one of the places. With `below`, only those inside it count."""
        step, top = str(real), str(below or "/")
        while step not in (top, "/"):
            if fold(step) in self._spellings or _inode(step) in self._inodes:
                return True
            step = os.path.dirname(step)
        return False

    def _resolve(self, path: str) -> str:
        if path not in self._resolved:
            parent, name = os.path.split(path)
            folder = self._resolve(parent) if name else "/"
            real = self._resolved[path] = os.path.normpath(os.path.join(folder, name))
            if _is_there(real) and os.path.islink(real):
                self.links.add(real)
                self._resolve(os.path.normpath(os.path.join(folder, os.readlink(real))))
                self._resolved[path] = os.path.realpath(real)
        return self._resolved[path]


@attrs.frozen
class _UserFolders:
    """Each kind is the usual folder in `$HOME`, and the one that a variable moves it to."""

    home: str
    shell: tuple[str, ...]
    config: tuple[str, ...]
    data: tuple[str, ...]
    claude: tuple[str, ...]

    @classmethod
    def now(cls) -> Self:
        home = os.path.realpath(os.path.expanduser("~"))

        def find(variable: str, *usual: str) -> tuple[str, ...]:
            moved = [os.path.expanduser(path)] if (path := os.environ.get(variable)) else []
            return (*(home + folder for folder in usual), *map(os.path.realpath, moved))

        on_macos = ["/Library/Application Support"] if sys.platform == "darwin" else []
        return cls(
            home,
            shell=find("ZDOTDIR", ""),
            config=find("XDG_CONFIG_HOME", "/.config", *on_macos),
            data=find("XDG_DATA_HOME", "/.local/share"),
            claude=find("CLAUDE_CONFIG_DIR", "/.claude"),
        )

    @property
    def secrets(self) -> list[str]:
        return [
            *_under([self.home], known.IN_HOME),
            *_under(self.shell, known.SHELL_START_UP),
            *_under(self.config, known.IN_CONFIG),
            *_under(self.data, known.IN_DATA),
            *_under(self.claude, known.IN_CLAUDE),
        ]

    @property
    def run_by_themselves(self) -> list[str]:
        in_config = _under(self.config, known.RUN_FROM_CONFIG)
        return [*_under([self.home], known.RUN_FROM_HOME), *in_config]


class Places:
    """Each answer is worked out on first use, and then kept."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._user = _UserFolders.now()

    @cached_property
    def hidden(self) -> PlaceSet:
        """Credentials, Promus's state, and whatever the links in those folders lead to."""
        folder = self._config.folder
        secrets = [*self._secrets, folder.root, folder.memory]
        linked = [link for secret in filter(_is_there, secrets) for link in _links_in(secret)]
        return PlaceSet([*secrets, *linked, *known.SYSTEM_SECRETS, *known.PROCESS_VIEWS])

    @cached_property
    def read_only(self) -> PlaceSet:
        """Promus's own code, and the files that the operator's programs run by themselves."""
        installed = sysconfig.get_paths()
        python = [installed[part] for part in ("stdlib", "platstdlib", "purelib", "platlib")]
        python += [installed["scripts"], site.getusersitepackages(), sys.executable]
        if sys.prefix != sys.base_prefix:
            python.append(sys.prefix)
        return PlaceSet([_SOURCE, *python, *self._user.run_by_themselves, *known.RUN_FROM_SYSTEM])

    def suits_a_workspace(self, real: Path) -> bool:
        """Not inside a secret, nor a place like `$HOME` or `~/.config`, where new ones appear."""
        folder = fold(f"{real}/".replace("//", "/"))
        state = (self._config.home, devnet_folder(self._config.home))
        if any(folder.startswith(fold(f"{os.path.realpath(top)}/")) for top in state):
            return False
        return _is_clear_of(self._user, folder)

    def hard_linked_secrets(self, *, files_per_place: int | None = None) -> set[Inode]:
        """The hidden files that have a second name somewhere. Those nearest the top come first."""
        workspaces = os.path.realpath(self._config.home / "workspaces")
        tops = [top for top in self.hidden.existing if not _is_process_view(top)]
        files = (info for top in tops for info in islice(_walk(top, workspaces), files_per_place))
        return {(info.st_dev, info.st_ino) for info in files if info.st_nlink > 1}

    @property
    def _secrets(self) -> list[str | Path]:
        values = (os.environ.get(variable, "") for variable in known.NAMED_BY_VARIABLES)
        named = [os.path.expanduser(path) for value in values for path in value.split(os.pathsep)]
        named = [path for path in named if path and path != os.devnull]
        return [self._config.home, devnet_folder(self._config.home), *named, *self._user.secrets]


@lru_cache(maxsize=64)  # every turn asks
def _is_clear_of(user: _UserFolders, folder: str) -> bool:
    secrets = (fold(f"{place}/") for place in user.secrets)
    return not any(folder.startswith(place) or place.startswith(folder) for place in secrets)


def fold(path: str) -> str:
    """One spelling for all that a file system which ignores case treats alike."""
    return path.lower() if path.isascii() else unicodedata.normalize("NFKD", path).casefold()


def locked_folder(path: str | Path) -> Path | None:
    """The folder whose mode bars the way to `path`, if any. Its owner's commands can unlock it."""
    found = _reach(str(path))
    return Path(os.path.realpath(found)) if found and found != str(path) else None


def _reach(path: str) -> str | None:
    """`path` if it exists, or else the folder that keeps us from knowing."""
    try:
        os.lstat(path)
    except PermissionError:
        return _reach(os.path.dirname(path))
    except OSError:
        return None
    return path


def _is_there(path: str | Path) -> bool:
    """Most places are absent, and this finds that out without the cost of an exception."""
    return os.access(path, os.F_OK, follow_symlinks=False)


def _under(folders: Iterable[str], names: list[str]) -> list[str]:
    return [f"{folder.rstrip('/')}/{name}" for folder in folders for name in names]


def _inode(path: str) -> Inode | None:
    try:
        info = os.lstat(path)
    except OSError:
        return None
    return info.st_dev, info.st_ino


def _is_process_view(path: Path) -> bool:
    return any(path.is_relative_to(view) for view in known.PROCESS_VIEWS)


def _entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _links_in(folder: str | Path) -> list[str]:
    """Dotfile managers link each key into place from a repository."""
    links = (entry.path for entry in _entries(folder) if entry.is_symlink())
    return [
        link
        for link in links
        if os.path.isfile(link) or os.path.isdir(link) or locked_folder(os.path.realpath(link))
    ]


def _walk(top: Path, skipped: str) -> Iterator[os.stat_result]:
    """The regular files at and below `top`, breadth first."""
    if os.path.isfile(top):
        yield top.stat()
    folders = deque([str(top)])
    while folders:
        for entry in _entries(folders.popleft()):
            with suppress(OSError):
                if entry.is_file(follow_symlinks=False):
                    yield entry.stat()
                elif entry.is_dir(follow_symlinks=False) and entry.path != skipped:
                    folders.append(entry.path)
