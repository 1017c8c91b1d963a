"""Blocks as files in a folder."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from promus_core.errors import StorageError
from promus_core.files import write_atomically
from promus_core.storage.blocks import MAX_BLOCK_BYTES

A = TypeVar("A")
T = TypeVar("T")


class LocalStore:
    """Each block is a file named by its digest in hex. Several processes may share the folder."""

    on_this_machine = True

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.location = str(folder)

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        await self._on_disk(self._write, blocks)

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        return await self._on_disk(self._read, digests)

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        return await self._on_disk(self._present, digests)

    async def remove(self, digests: Collection[bytes]) -> None:
        await self._on_disk(self._unlink, digests)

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

    def _present(self, digests: Collection[bytes]) -> set[bytes]:
        return {digest for digest in digests if self._path(digest).is_file()}

    def _unlink(self, digests: Collection[bytes]) -> None:
        for digest in digests:
            self._path(digest).unlink(missing_ok=True)

    def _path(self, digest: bytes) -> Path:
        return self._folder / digest.hex()[:2] / digest.hex()

    async def _on_disk(self, work: Callable[[A], T], argument: A) -> T:
        try:
            return await asyncio.to_thread(work, argument)
        except OSError as error:
            raise StorageError(
                f"Cannot use the block store in {self._folder}: {error.strerror}. "
                "Check the disk's free space and the permissions."
            ) from error
