"""Where skills are found."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import attrs
import msgspec

from promus_core.memory import disk
from promus_core.memory.disk import Problem, UnusableError
from promus_core.memory.paths import SKILL_FILE, is_markdown

T = TypeVar("T")

OWN = "agent"
CLAUDE_CODE = "claude-code"


@attrs.frozen
class Source:
    """A folder of skill folders, or one skill's folder."""

    name: str
    folder: str

    def files(self, problems: list[Problem]) -> Iterator[tuple[str, int]]:
        """Each SKILL.md, with its stamp."""
        try:
            with os.scandir(self.folder) as listing:
                entries = {entry.name: entry for entry in listing if entry.name[0] != "."}
        except FileNotFoundError:
            return
        except OSError as error:
            problems.append(Problem(self.folder, 1, f"{error.strerror}. Check the folder"))
            return
        if SKILL_FILE in entries and self.name != OWN:
            yield from self._file_in(self.folder, problems)
            return
        for name, entry in sorted(entries.items()):
            # People link skills into ~/.claude. The agent's own must be real, or would not travel.
            if entry.is_symlink() and self.name == OWN:
                problems.append(Problem(entry.path, 1, "it is a symbolic link. Add a copy instead"))
            elif entry.is_symlink() or entry.is_dir():
                yield from self._file_in(entry.path, problems)
            elif is_markdown(name) and self.name == OWN:
                problems.append(Problem(entry.path, 1, f"a skill is a file NAME/{SKILL_FILE}"))

    def _file_in(self, folder: str, problems: list[Problem]) -> Iterator[tuple[str, int]]:
        file = f"{folder}/{SKILL_FILE}"
        try:
            if self.name != OWN and os.path.islink(file):
                file = os.path.realpath(file)
            yield file, disk.stamp(os.lstat(file))
        except OSError as error:
            problems.append(Problem(file, 1, f"{error.strerror}. Each skill's folder needs one"))


class _Settings(msgspec.Struct, rename="camel"):
    enabled_plugins: dict[str, object] = {}


class _Installation(msgspec.Struct, rename="camel"):
    install_path: str = ""
    scope: str = "user"


class _Installed(msgspec.Struct):
    plugins: dict[str, list[_Installation] | _Installation] = {}


def claude_code_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def claude_code_sources(root: Path, problems: list[Problem]) -> list[Source]:
    """The user's own skills, then those of each enabled plugin."""
    sources = [Source(CLAUDE_CODE, f"{root}/skills")]
    settings = _read_json(root / "settings.json", _Settings, problems)
    installed = _read_json(root / "plugins/installed_plugins.json", _Installed, problems)
    for key, enabled in sorted(settings.enabled_plugins.items()):
        if enabled is True:
            plugin, _, marketplace = key.partition("@")
            known = installed.plugins.get(key, [])
            folders = [
                each.install_path
                for each in (known if isinstance(known, list) else [known])
                if each.scope == "user" and os.path.isdir(each.install_path)
            ] or _newest_first(f"{root}/plugins/cache/{marketplace}/{plugin}")
            sources += [Source(f"{CLAUDE_CODE}:{plugin}", f"{f}/skills") for f in folders[:1]]
    return sources


def _newest_first(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            versions = [(e.stat().st_mtime_ns, e.path) for e in entries if e.is_dir()]
    except (OSError, ValueError):
        return []
    return [path for _, path in sorted(versions, reverse=True)]


def _read_json(file: Path, shape: type[T], problems: list[Problem]) -> T:
    try:
        if found := disk.read_bytes(os.path.realpath(file), str(file)):
            # The standard parser, because its errors give the line.
            return msgspec.convert(json.loads(disk.decode(found[0], str(file))), shape)
    except UnusableError as error:
        problems.append(error.problem)
    except (ValueError, RecursionError) as error:
        problems.append(Problem(str(file), getattr(error, "lineno", 1), f"{error}. Correct it"))
    return shape()
