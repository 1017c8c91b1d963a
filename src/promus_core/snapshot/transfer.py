"""Moves sealed blocks to and from a store, with the heavy work in a thread beside the network."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import ParamSpec, TypeVar

import attrs

from promus_core.snapshot.records import MAX_PAYLOAD_BYTES, Cipher, malformed
from promus_core.storage import CheckedStore, digest_of

T = TypeVar("T")
P = ParamSpec("P")

# Called on the event loop with what is being done, how much of it is done, and the total.
Progress = Callable[[str, int, int], None]
Block = tuple[bytes, bytes]

_UPLOAD_BYTES, _UPLOAD_BLOCKS = 2 * 1024**2, 256
_DOWNLOAD_BLOCKS = 16


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but a cancelled caller keeps its locks until the work has ended."""
    task = asyncio.ensure_future(asyncio.to_thread(work, *args, **kwargs))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(asyncio.shield(task), return_exceptions=True)
        raise


@attrs.frozen
class Vault:
    """One slot's view of a block store: payloads go in and come out, and blocks are stored.

    If it `adopts`, what it downloads from another store is kept in this host's own.
    """

    slot: str
    cipher: Cipher
    store: CheckedStore
    progress: Progress | None = None
    adopts: bool = False

    def seal(self, role: str, payload: bytes) -> Block:
        """The digest and the block."""
        compressed = zlib.compress(payload, 1)
        if len(compressed) > len(payload):
            compressed = zlib.compress(payload, 0)
        block = self.cipher.seal(role, compressed)
        return digest_of(block), block

    def open(self, role: str, block: bytes) -> bytes:
        stream = zlib.decompressobj()
        try:
            payload = stream.decompress(self.cipher.open(role, block), MAX_PAYLOAD_BYTES + 1)
        except zlib.error as error:
            raise malformed(f"a {role} block does not inflate") from error
        if len(payload) > MAX_PAYLOAD_BYTES or not stream.eof:
            raise malformed(f"a {role} block is cut short or inflates past the limit")
        return payload

    def report(self, doing: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(f"{doing} the {self.slot} slot", done, total)

    async def upload(self, blocks: Iterator[Block], after_each: Callable[[], None]) -> int:
        """Store all that `blocks` yields, which runs in a thread. Returns the bytes sent."""
        sent = 0
        batch = await in_thread(_next_batch, blocks)
        while batch:
            sent += sum(map(len, batch.values()))
            batch = await _beside(in_thread(_next_batch, blocks), self.store.put(batch))
            after_each()
        return sent

    async def download(
        self, role: str, digests: Sequence[bytes], use: Callable[[bytes, bytes], None]
    ) -> None:
        """Call `use(digest, payload)` for each block in order, in a thread."""

        def use_all(blocks: dict[bytes, bytes], order: Sequence[bytes]) -> None:
            for digest in order:
                use(digest, self.open(role, blocks[digest]))

        blocks: dict[bytes, bytes] = {}
        order: Sequence[bytes] = ()
        for start in range(0, len(digests), _DOWNLOAD_BLOCKS):
            following = digests[start : start + _DOWNLOAD_BLOCKS]
            fetching = self.store.get(following, adopt=self.adopts)
            blocks = await _beside(fetching, in_thread(use_all, blocks, order))
            order = following
            if role == "pack":
                self.report("Fetching", start + len(order), len(digests))
        await in_thread(use_all, blocks, order)


def _next_batch(blocks: Iterator[Block]) -> dict[bytes, bytes]:
    batch, size = {}, 0
    for digest, block in blocks:
        batch[digest] = block
        size += len(block)
        if size >= _UPLOAD_BYTES or len(batch) >= _UPLOAD_BLOCKS:
            break
    return batch


async def _beside(main: Awaitable[T], other: Awaitable[object]) -> T:
    """Run both to their ends, and give the first one's result."""
    result, outcome = await asyncio.gather(main, other, return_exceptions=True)
    if isinstance(outcome, BaseException):
        raise outcome
    if isinstance(result, BaseException):
        raise result
    return result
