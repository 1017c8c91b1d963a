"""What each file held before a tool changed it."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import msgspec

from promus_core import OPERATOR, Config, Principal, ToolError
from promus_core.files import write_atomically
from promus_core.tools import PathGuard
from promus_plugin_system.files import disk

MAX_CHECKPOINTS = 500
MAX_BYTES = 100_000_000


@attrs.frozen
class Checkpoint:
    """One `fs.write` or `fs.edit`."""

    time_ns: int
    path: Path
    created: bool


@attrs.frozen
class Rewound:
    restored: list[Path]
    skipped: dict[Path, str]
    """Why each was left as it is. Its checkpoints are kept."""


class _Record(msgspec.Struct, array_like=True):
    path: bytes
    before: bytes | None
    digest_after: bytes


class Checkpoints:
    """One principal's latest edits. The oldest go first, beyond 500 edits or 100 MB."""

    def __init__(self, config: Config, principal: Principal = OPERATOR) -> None:
        self._config = config
        self._principal = principal
        self._folder = config.folder.scope(principal) / ".checkpoints"

    def history(self, session: str) -> list[Checkpoint]:
        """The session's edits that can still be undone, oldest first."""
        records = ((file, _read(file)) for file in self._files(session, 0))
        return [
            Checkpoint(_time_of(file), Path(os.fsdecode(record.path)), record.before is None)
            for file, record in records
        ]

    def rewind(self, session: str, *, since_ns: int = 0, force: bool = False) -> Rewound:
        """Undo the session's edits from that `time.time_ns()` on, newest first.

        A file that something else has changed since is left alone, unless `force` is set.
        """
        guard = PathGuard(self._config, self._principal, None)
        restored: dict[Path, None] = {}
        skipped: dict[Path, str] = {}
        for file in reversed(self._files(session, since_ns)):
            record = _read(file)
            if (path := Path(os.fsdecode(record.path))) in skipped:
                continue
            try:
                _undo(guard, path, record, force)
            except (ToolError, OSError) as error:
                skipped[path] = getattr(error, "strerror", None) or str(error)
                restored.pop(path, None)
            else:
                restored[path] = None
                file.unlink()
        return Rewound(list(restored), skipped)

    def replaced_by(self, session: str, content: bytes) -> bytes:
        """What the session's latest edit that left `content` in a file had found there."""
        records, digest = map(_read, reversed(self._files(session, 0))), _digest(content)
        return next((one.before for one in records if one.digest_after == digest), None) or b""

    def drop(self, session: str) -> None:
        for file in self._files(session, 0):
            file.unlink(missing_ok=True)

    @contextmanager
    def recording(
        self, session: str, real: Path, before: bytes | None, after: bytes
    ) -> Iterator[None]:
        """Keep `before` safe while the block replaces it with `after`."""
        file = self._folder / f"{time.time_ns():020}-{_tag(session)}"
        record = _Record(os.fsencode(real), before, _digest(after))
        write_atomically(file, msgspec.msgpack.encode(record), durable=True)
        try:
            yield
        except Exception:
            file.unlink()
            raise
        self._prune()

    def _files(self, session: str, since_ns: int) -> list[Path]:
        files = sorted(self._folder.glob(f"*-{_tag(session)}"))
        return [file for file in files if _time_of(file) >= since_ns]

    def _prune(self) -> None:
        total = 0
        newest_first = sorted(os.scandir(self._folder), key=lambda entry: entry.name, reverse=True)
        for count, entry in enumerate(newest_first, 1):
            with suppress(FileNotFoundError):  # another process pruned it
                total += entry.stat().st_size
                if count > MAX_CHECKPOINTS or total > MAX_BYTES:
                    os.unlink(entry)


def _undo(guard: PathGuard, path: Path, record: _Record, force: bool) -> None:
    guard.check(path, write=True)
    current = disk.load(guard, path)
    if current == record.before:
        return
    if not force and (current is None or _digest(current) != record.digest_after):
        raise ToolError("It has changed since the agent wrote it.")
    if record.before is None:
        disk.remove(guard, path)
    else:
        disk.replace(guard, path, record.before)


def _read(file: Path) -> _Record:
    return msgspec.msgpack.decode(file.read_bytes(), type=_Record)


def _time_of(file: Path) -> int:
    return int(file.name.partition("-")[0])


def _tag(session: str) -> str:
    return _digest(session.encode()).hex()[:32]


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
