"""The devnet's files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from promus_core.errors import ConfigError, StorageError
from promus_core.files import make_private_folder, write_atomically
from promus_core.locks import Locks

_MARKER = ".promus-devnet"


@attrs.frozen
class DevnetFolder:
    """Holds no absolute path, so a copy of an idle devnet is a devnet."""

    root: Path

    @property
    def chain_file(self) -> Path:
        return self.root / "chain.db"

    @property
    def blocks(self) -> Path:
        return self.root / "blocks"

    @property
    def key_file(self) -> Path:
        return self.root / "operator.key"

    def operator_key(self) -> str:
        """The throwaway operator's key, made on first use."""
        with self.claimed():
            if not self.key_file.exists():
                write_atomically(self.key_file, b"0x%s\n" % os.urandom(32).hex().encode())
            return self.key_file.read_text(encoding="ascii", errors="replace").strip()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Create the folder, unless it is somebody else's, and keep other processes out of it."""
        try:
            make_private_folder(self.root)
            with Locks(self.root).hold_blocking(".lock"):
                if not (self.root / _MARKER).exists():
                    # The block store may have come first.
                    if set(self.root.glob("[!.]*")) - {self.blocks}:
                        raise self._not_ours()
                    write_atomically(self.root / _MARKER, b"")
                yield
        except OSError as error:
            raise StorageError(
                f"Cannot use {self.root}: {error.strerror}. Choose another PROMUS_DEVNET."
            ) from error

    def erase(self) -> None:
        """Delete the chain and the blocks. The operator's key stays."""
        if not (self.root / _MARKER).exists():
            if any(self.root.glob("*")):
                raise self._not_ours()
            return
        with self.claimed():
            # The main file goes first: SQLite discards a log that has no database.
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self.chain_file}{suffix}").unlink(missing_ok=True)
            if self.blocks.exists():
                shutil.rmtree(self.blocks)

    def _not_ours(self) -> ConfigError:
        return ConfigError(
            f"{self.root} holds files that are not a Promus devnet. "
            "Set PROMUS_DEVNET to a new or empty folder."
        )
