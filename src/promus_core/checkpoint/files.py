"""One host's checkpoint on disk. Each host writes only its own folder, so merges never conflict."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import quote, unquote

import msgspec

from promus_core.errors import StorageError
from promus_core.files import write_atomically
from promus_core.home import AgentFolder

T = TypeVar("T")

MAX_FILE_BYTES = 16 << 20
MAX_SETTINGS_BYTES = 256 << 10

_HOST_ID = re.compile(r"[0-9a-f]{32}")
_DELETIONS_KEPT = 1000
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Portable(msgspec.Struct, frozen=True):
    """One plugin's portable state. A key that has a version and no value was deleted."""

    values: dict[str, Any] = {}
    versions: dict[str, _Count] = {}

    def updated(self, values: dict[str, Any]) -> Self:
        """With `values` in place of its own, and a higher version for each key that differs."""
        versions = dict(self.versions)
        for key in sorted(values.keys() | self.values.keys()):
            if values.get(key, ...) != self.values.get(key, ...):
                versions[key] = versions.pop(key, 0) + 1
        for key in [key for key in versions if key not in values][:-_DELETIONS_KEPT]:
            del versions[key]
        return type(self)(values, versions)

    def merged(self, theirs: Self) -> Self:
        """Each key as the side with the higher version has it. They win a tie."""
        values, versions = dict(self.values), dict(self.versions)
        for key, version in theirs.versions.items():
            if version >= versions.get(key, 0):
                versions[key] = version
                values.pop(key, None)
                if key in theirs.values:
                    values[key] = theirs.values[key]
        return type(self)(values, versions)


class HostState(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    written_at: Annotated[float, msgspec.Meta(ge=0, le=2**37)] = 0.0
    paused: bool = False
    cursors: dict[str, Any] = {}
    unknown_spending: list[_Count] = []
    """The days on which allowances were counted as spent."""


class Checkpoint(msgspec.Struct, frozen=True):
    """All of a host's checkpoint but its logs. `settings` is the text of its `config.toml`."""

    state: HostState = HostState()
    settings: str = ""
    portable: dict[str, Portable] = {}


def written_by(folder: AgentFolder) -> list[str]:
    """The ids of the hosts that have a checkpoint."""
    hosts = (file.parent.name for file in folder.checkpoint.glob("*/state.json"))
    return sorted(filter(_HOST_ID.fullmatch, hosts))


def read_checkpoint(folder: AgentFolder, host: str) -> Checkpoint:
    """Whoever has the agent's keys can write one, so trust it no further than its shape."""
    root = folder.checkpoint / host
    settings = _read(root / "config.toml", MAX_SETTINGS_BYTES).decode("utf-8-sig", "replace")
    files = sorted(root.glob("portable/*.json"))
    portable = {unquote(file.stem): _decode(file, Portable) for file in files}
    return Checkpoint(_decode(root / "state.json", HostState), settings, portable)


def write_checkpoint(folder: AgentFolder, host: str, checkpoint: Checkpoint) -> None:
    """Files that would not change are left alone, so that no sync uploads them again."""
    root = folder.checkpoint / host
    files = {root / "config.toml": checkpoint.settings.encode()}
    for plugin, portable in checkpoint.portable.items():
        files[root / "portable" / f"{quote(plugin, safe='')}.json"] = msgspec.json.encode(portable)
    files[root / "state.json"] = msgspec.json.encode(checkpoint.state)  # last: it marks a whole one
    for file, data in files.items():
        if not file.is_file() or file.read_bytes() != data:
            write_atomically(file, data)


def _decode(file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(_read(file, MAX_FILE_BYTES), type=shape)
    except (ValueError, RecursionError) as error:
        raise _unreadable(file, "it is damaged, or from a newer Promus") from error


def _read(file: Path, limit: int) -> bytes:
    try:
        if file.stat().st_size > limit:
            raise _unreadable(file, f"it is larger than {limit >> 10:,} KiB")
        return file.read_bytes()
    except OSError as error:
        raise _unreadable(file, str(error.strerror).lower()) from error


def _unreadable(file: Path, cause: str) -> StorageError:
    return StorageError(f"Cannot use the checkpoint file {str(file)!r}: {cause}.")
