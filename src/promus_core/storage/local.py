"""Blocks as files in a folder."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from promus_core.errors import StorageError
from promus_core.files import write_atomically
from promus_core.storage.blocks import MAX_BLOCK_BYTES


class LocalStore:
    """Each block is a file named by its digest in hex. Several processes may share the folder."""

    on_this_machine = True

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.location = str(folder)

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        try:
            await asyncio.to_thread(self._write, blocks)
        except OSError as error:
            raise self._unusable(error) from error

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        try:
            return await asyncio.to_thread(self._read, digests)
        except OSError as error:
            raise self._unusable(error) from error

    async def aclose(self) -> None:
        """Nothing is held open."""

    def _write(self, blocks: Mapping[bytes, bytes]) -> None:
        for digest, block in blocks.items():
            write_atomically(self._path(digest), block, durable=True)

    def _read(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        blocks = {}
        for digest in digests:
            with suppress(FileNotFoundError), self._path(digest).open("rb") as file:
                blocks[digest] = file.read(MAX_BLOCK_BYTES + 1)
        return blocks

    def _path(self, digest: bytes) -> Path:
        return self._folder / digest.hex()[:2] / digest.hex()

    def _unusable(self, error: OSError) -> StorageError:
        return StorageError(
            f"Cannot use the block store in {self._folder}: {error.strerror}. "
            "Check the disk's free space and the permissions."
        )
