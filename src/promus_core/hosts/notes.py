"""Brings in notes from a folder of markdown, from ethagent, or from the TypeScript Promus.

The agent partition goes to a later owner and shapes what guests are told. So only what its source
kept as the agent's own goes there, and only if nothing about it is doubtful.
"""

import asyncio
import hashlib
import os
import re
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Literal, TypeAlias

import attrs

from promus_core.config import Config
from promus_core.errors import ConfigError, LimitError, NoteError
from promus_core.files import write_atomically
from promus_core.memory import Memory, find_threat
from promus_core.memory.disk import MAX_NOTE_BYTES, read_bytes, walk
from promus_core.memory.paths import INDEX_FILE, PERSONA, SKILLS, note_path, path_key, split_path
from promus_core.memory.text import tidy
from promus_core.redaction import redact
from promus_core.snapshot import disk_errors

Layout: TypeAlias = Literal["markdown", "ethagent", "promus"]

MAX_FILES, MAX_BYTES = 200_000, 1 << 30
FOR_REVIEW = "user/to-review"

_FRONTMATTER = re.compile(r"\A\s*+-{3,}\s*?\n.*?^(?:-{3,}|\.\.\.)\s*?$", re.DOTALL | re.MULTILINE)
_PUBLIC = re.compile(r"""^([ \t]*["']?visibility["']?\s*:\s*["']?)public""", re.I | re.MULTILINE)
_PERSONAL_TYPE = re.compile(r"""^\s*+type\s*:\s*["']?(?:user|feedback|project)""", re.I | re.M)
_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY|\b(?:0x)?[0-9a-fA-F]{64}\b")
_EMAIL = re.compile(r"\w@[\w-]{1,63}\.[A-Za-z]")


@attrs.frozen
class ImportedFile:
    """`path` is where it goes, or None if it stays out. `note` says why it is not as expected."""

    source: str
    path: str | None
    note: str | None = None


@attrs.frozen
class NotesImport:
    """`unchanged` counts the files that are in memory already."""

    layout: Layout
    files: tuple[ImportedFile, ...]
    unchanged: int


@attrs.define
class _File:
    source: str
    path: str
    data: bytes
    mode: int
    doubt: str | None


async def import_notes(
    config: Config,
    source: str | os.PathLike[str],
    *,
    confirm: Callable[[NotesImport], Awaitable[object]] | None = None,
) -> NotesImport:
    """Copy notes into an agent's memory. Nothing but the persona is replaced, and none is public.

    Args:
        confirm: Sees the plan before anything is written, and may raise to stop it.
    """
    with disk_errors():
        plan, files = await asyncio.to_thread(_plan, config, Path(source).expanduser().resolve())
    if confirm:
        await confirm(plan)
    with disk_errors():
        await asyncio.to_thread(_write, config, files)
    return plan


def _plan(config: Config, source: Path) -> tuple[NotesImport, list[_File]]:
    layout, root = _recognise(source)
    if config.folder.memory.resolve().is_relative_to(source) or source.is_relative_to(
        config.folder.memory.resolve()
    ):
        raise ConfigError(f"{source} overlaps the agent's own memory. Name another folder.")
    files, left_out = _read(layout, root, source)
    if not files:
        why = f" {left_out[0].source!r}: {left_out[0].note}." if left_out else ""
        raise ConfigError(f"{source} is no archive and holds no markdown to import.{why}")
    here = {
        path_key(path): entry.path for path, entry in walk(str(config.folder.memory), "").items()
    }
    _keep_skills_whole(files, here)
    names = _Names(here)
    wanted, unchanged = [], 0
    for file in files:
        if file.doubt and not file.path.startswith("user/"):
            file.path = f"{FOR_REVIEW}/{file.path.removeprefix('agent/')}"
        if (path := names.take(file)) is None:
            unchanged += 1
            continue
        if path == PERSONA and path_key(PERSONA) in here:
            file.doubt = (
                "it replaces the persona, which guests see; the old one is kept as a version"
            )
        elif path != file.path:
            file.doubt = file.doubt or f"{file.path} is taken"
        file.path = path
        wanted.append(file)
    planned = [ImportedFile(file.source, file.path, file.doubt) for file in wanted]
    return NotesImport(layout, (*planned, *left_out), unchanged), wanted


def _recognise(source: Path) -> tuple[Layout, Path]:
    """The layout, and the folder that its paths start from."""
    if not source.is_dir():
        return "markdown", source.parent
    for folder in (source, source / "memory"):
        partitions = [(folder / name).is_dir() for name in ("agent", "user")]
        if all(partitions) or (any(partitions) and (folder / INDEX_FILE).is_file()):
            return "promus", folder
    # ethagent keeps one vault for each token, in a folder of that token's name.
    patterns = ["SOUL.md", "continuity/SOUL.md", "continuity/*/SOUL.md"]
    for pattern in patterns + ["*/SOUL.md"] * (source.name == "continuity"):
        vaults = sorted(file.parent for file in source.glob(pattern))
        if len(vaults) > 1:
            raise ConfigError(f"{source} holds several agents. Name one, such as {vaults[0]}.")
        if vaults:
            return "ethagent", vaults[0]
    return "markdown", source


def _read(layout: Layout, root: Path, source: Path) -> tuple[list[_File], list[ImportedFile]]:
    names = sorted(walk(str(root), "")) if source.is_dir() else [source.name]
    files, left_out, room = [], [], MAX_BYTES
    if len(names) > MAX_FILES:
        raise _too_much(source)
    for name in names:
        try:
            path = _destination(layout, name)
            found = read_bytes(str(root / name), name)
        except NoteError as error:
            left_out.append(ImportedFile(name, None, str(error).rstrip(".")))
            continue
        if found is None:
            raise ConfigError(f"There is no file {str(root / name)!r}. Check the path.")
        data, status = found
        if (room := room - len(data)) < 0:
            raise _too_much(source)
        data, doubt = _examine(path, data)
        files.append(_File(name, path, data, 0o600 | status.st_mode & 0o100, doubt))
    return files, left_out


def _destination(layout: Layout, name: str) -> str:
    name = re.sub(r"\.markdown\Z", ".md", unicodedata.normalize("NFC", name), flags=re.IGNORECASE)
    top, _, rest = name.partition("/")
    if layout == "ethagent" and name == "SOUL.md":
        return PERSONA
    if layout == "promus" and INDEX_FILE in (name, rest):
        raise NoteError("it is an index, which Promus generates")
    if layout != "markdown" and (skill := name.removeprefix("agent/")).startswith("skills/"):
        if skill.count("/") < 2:
            return note_path(f"user/{skill}")
        return "/".join(split_path(f"agent/{skill}"))
    if not name.lower().endswith(".md"):
        raise NoteError("it is not markdown")
    if layout == "promus" and top in ("agent", "user") and rest:
        return note_path(name)
    is_index_name = path_key(name) == path_key(INDEX_FILE)
    return note_path("user/imported-memory.md" if is_index_name else f"user/{name}")


def _examine(path: str, data: bytes) -> tuple[bytes, str | None]:
    """The bytes to write, and what is doubtful about them."""
    is_note = path.lower().endswith(".md")
    try:
        text = tidy(data.decode())
    except UnicodeDecodeError:
        return data, "it is not UTF-8, so it stays out of prompts" if is_note else None
    head = match[0] if is_note and (match := _FRONTMATTER.match(text)) else ""
    if is_note:
        # In ethagent, "public" lists a skill's name. Here it would show guests the whole text.
        data = (_PUBLIC.sub(r"\1private", head) + text[len(head) :]).encode()
    if threat := find_threat(text):
        return data, f"line {threat.line}: {threat}; it stays out of prompts"
    if not path.startswith("user/"):
        if _KEY.search(text) or redact(text) != text:
            return data, "it may hold a key"
        if _PERSONAL_TYPE.search(head) or (_EMAIL.search(text) and not _skill_of(path)):
            return data, "it may be about a person"
    return data, None


def _keep_skills_whole(files: list[_File], here: dict[str, str]) -> None:
    """A doubt about one file, or a clash with a skill that is here, holds for its whole skill."""
    doubts = {}
    for file in files:
        if skill := _skill_of(file.path):
            if file.doubt:
                doubts[skill] = f"{file.source!r} is doubtful"
            elif (rival := here.get(path_key(file.path))) and _digest_of(rival) != _digest(
                file.data
            ):
                doubts.setdefault(skill, "the agent has another skill of that name")
    for file in files:
        file.doubt = file.doubt or doubts.get(_skill_of(file.path) or "")


class _Names:
    """Hands out paths that no file or folder has, on a disk that ignores case too."""

    def __init__(self, here: dict[str, str]) -> None:
        self._here = here
        self._taken: dict[str, bytes] = {}
        self._folders = {folder for key in here for folder in _folders_of(key)}

    def take(self, file: _File) -> str | None:
        """None if the file is in memory already."""
        digest = _digest(file.data)
        wanted = PurePosixPath(file.path)
        stem, mark = wanted.stem[:50], digest.hex()[:8]
        beside = str(wanted.with_name(f"{stem}.imported-{mark}{wanted.suffix}"))
        for path in (file.path, beside, f"{FOR_REVIEW}-{mark}/{wanted.name}"):
            key = path_key(path)
            held = self._taken.get(key) or (
                _digest_of(self._here[key]) if key in self._here else None
            )
            if held == digest:
                return None
            is_blocked = key in self._folders or any(
                folder in self._here or folder in self._taken for folder in _folders_of(key)
            )
            if not is_blocked and (held is None or (path == PERSONA and key not in self._taken)):
                self._taken[key] = digest
                self._folders.update(_folders_of(key))
                return path
        raise NoteError(f"There is no free name for {file.source!r}. Rename it.")


def _write(config: Config, files: list[_File]) -> None:
    config.folder.claim()
    with Memory(config) as memory:
        for file in files:
            if file.path == PERSONA and memory.locate(PERSONA).exists():
                memory.delete(PERSONA)  # which keeps it as a version
            write_atomically(config.folder.memory / file.path, file.data, mode=file.mode)
        memory.refresh()


def _skill_of(path: str) -> str | None:
    return path.split("/")[2] if path.startswith(f"{SKILLS}/") else None


def _folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _digest_of(file: str) -> bytes:
    is_note = os.path.isfile(file) and os.path.getsize(file) <= MAX_NOTE_BYTES
    return _digest(Path(file).read_bytes()) if is_note else b"no note"


def _too_much(source: Path) -> LimitError:
    return LimitError(
        f"{source} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB. "
        "Import a smaller folder."
    )
