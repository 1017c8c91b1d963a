"""Named locks that hold across tasks and processes, and that a killed holder releases."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from promus_core.files import make_private_folder

_FIRST_POLL, _LAST_POLL = 0.001, 0.05


class Locks:
    """The locks in one folder. A name must be usable as a file name."""

    def __init__(self, folder: Path) -> None:
        make_private_folder(folder)
        self._folder = str(folder)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock. Tasks that share this object get it in the order that they asked."""
        path = f"{self._folder}/{name}"
        async with self._queues.setdefault(name, asyncio.Lock()):
            pause = _FIRST_POLL
            while (descriptor := _acquire(path, fcntl.LOCK_NB)) is None:
                await asyncio.sleep(pause)
                pause = min(pause * 2, _LAST_POLL)
            try:
                yield
            finally:
                _release(path, descriptor)

    @contextmanager
    def hold_blocking(self, name: str) -> Iterator[None]:
        """For short sections that never await, and for worker threads."""
        path = f"{self._folder}/{name}"
        descriptor = _acquire(path, 0)
        assert descriptor is not None
        try:
            yield
        finally:
            _release(path, descriptor)


def _acquire(path: str, flags: int) -> int | None:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        except BlockingIOError:
            os.close(descriptor)
            return None
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)  # the last holder removed this file while we waited for it


def _release(path: str, descriptor: int) -> None:
    # Removed, so that one lock for each session does not fill the folder.
    try:
        os.unlink(path)
    finally:
        os.close(descriptor)
