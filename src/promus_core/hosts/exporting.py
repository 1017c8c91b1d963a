"""Writes all of an agent to one archive."""

import asyncio
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import attrs

from promus_core.archive import find_files, pack
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.errors import ConfigError, StorageError
from promus_core.files import TEMPORARY_PREFIX, make_private_folder
from promus_core.home import AgentFolder
from promus_core.locks import Locks
from promus_core.snapshot import Progress, disk_errors
from promus_core.state import State

AGENT, WORKSPACES = "agent", "workspaces"
SHORTEST_PASSPHRASE = 8

_LEFT_OUT = {f"{AGENT}/{name}" for name in ("cache", "locks", "state.db-wal", "state.db-shm")}


@attrs.frozen
class Exported:
    """`bytes` is the archive's size. `skipped` are links and other things that are no files."""

    path: Path
    files: int
    bytes: int
    skipped: tuple[str, ...]


async def export_agent(
    config: Config,
    path: str | os.PathLike[str],
    passphrase: str,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Exported:
    """Write memory, keys, settings, sessions, guests' notes and workspaces. The agent may run."""
    target = Path(path).expanduser().absolute()
    if config.embedded:
        raise ConfigError("Only an agent that `promus init` made can be exported. Use one.")
    if len(passphrase) < SHORTEST_PASSPHRASE:
        raise ConfigError(
            f"The passphrase guards the agent's keys. Use {SHORTEST_PASSPHRASE} characters or more."
        )
    if target.is_dir() or not target.parent.is_dir():
        raise ConfigError(f"Cannot write the archive as {target}. Name a file in a real folder.")
    if os.path.lexists(target) and not overwrite:
        raise ConfigError(f"{target} already exists. Choose another name, or pass --force.")
    async with Locks(config.folder.locks).hold("sync"):
        with disk_errors():
            return await asyncio.to_thread(_write, config, target, passphrase, progress)


@contextmanager
def files_of(folder: AgentFolder) -> Iterator[tuple[dict[str, Path], list[str]]]:
    """The agent's files by their paths in an archive, with a steady copy of its database."""
    make_private_folder(folder.cache)
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=folder.cache) as scratch:
        State(folder.state_file).close()  # so that there is one
        _copy_database(folder.state_file, copy := Path(scratch, folder.state_file.name))
        own, skipped = find_files(folder.root, AGENT, _LEFT_OUT)
        work, skipped_work = find_files(folder.workspaces, WORKSPACES)
        yield own | {f"{AGENT}/{copy.name}": copy} | work, skipped + skipped_work


def _write(config: Config, target: Path, passphrase: str, progress: Progress | None) -> Exported:
    about = {"name": config.name, "exported_at": round(Clock().now(), 3)}
    with files_of(config.folder) as (files, skipped):
        descriptor, temporary = tempfile.mkstemp(prefix=TEMPORARY_PREFIX, dir=target.parent)
        try:
            with open(descriptor, "wb") as file:
                packed = pack(file, passphrase, about, files, progress)
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)
    return Exported(target, packed.files, target.stat().st_size, tuple(skipped))


def _copy_database(source: Path, target: Path) -> None:
    target.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    except sqlite3.Error as error:
        raise StorageError(f"Cannot copy {source}: {error}. Check the free space.") from error
