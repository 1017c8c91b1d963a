"""What a block store must do, and the one place where its answers are checked."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from typing import Protocol, runtime_checkable

from promus_core.errors import LimitError, StorageError

MAX_BLOCK_BYTES = 1024 * 1024


class MissingBlock(StorageError):
    """Every store answered, and none has the block whole."""


class Outage(StorageError):
    """A store that may have the block gave no answer."""


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class BlockStore(Protocol):
    """Keeps blocks of up to 1 MiB under their 32-byte SHA-256 digests.

    A store checks nothing. When it cannot be reached, it raises `StorageError`.
    """

    @property
    def location(self) -> str:
        """A folder or URL to show to the operator."""

    @property
    def on_this_machine(self) -> bool:
        """Whether losing this machine would lose the blocks."""

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        """Return once every block is kept for good. Storing a block again is no error."""

    async def get(self, digests: Collection[bytes]) -> Mapping[bytes, bytes]:
        """The blocks that the store has. It need not read past `MAX_BLOCK_BYTES + 1` of one."""

    async def aclose(self) -> None: ...


@runtime_checkable
class ManagedStore(Protocol):
    """What a store may add. Without it, blocks are fetched to be counted, and never pruned."""

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        """Those of the blocks that it keeps for good."""

    async def remove(self, digests: Collection[bytes]) -> None:
        """Removing a block that it lacks is no error."""


class CheckedStore:
    """Reads each block from the first store that has it whole.

    It writes to `own`, the first store that does not call itself `read_only`.
    """

    def __init__(self, store: BlockStore, *fallbacks: BlockStore) -> None:
        self._stores: list[BlockStore] = []
        for each in (given := (store, *fallbacks)):
            self._stores += each._stores if isinstance(each, CheckedStore) else [each]
        owners = [each.own if isinstance(each, CheckedStore) else each for each in given]
        writable = (each for each in owners if not getattr(each, "read_only", False))
        self.own: BlockStore = next(writable, owners[0])
        self._can_adopt = True

    @property
    def location(self) -> str:
        return self.own.location

    @property
    def on_this_machine(self) -> bool:
        return self.own.on_this_machine

    def with_fallbacks(self, *stores: BlockStore) -> "CheckedStore":
        """Also reads from `stores`, and never writes to them."""
        wider = CheckedStore(self, *stores)
        wider.own = self.own
        return wider

    def without(self, stores: Collection[object]) -> "CheckedStore":
        """Reads from the others alone, if there are any."""
        narrower = CheckedStore(self)
        narrower._stores = [each for each in self._stores if each not in stores] or self._stores
        return narrower

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        if any(len(block) > MAX_BLOCK_BYTES for block in blocks.values()):
            raise LimitError("A block may hold at most 1 MiB. Split the data.")
        if blocks:
            await self.own.put(blocks)

    async def get(self, digests: Collection[bytes], *, adopt: bool = False) -> dict[bytes, bytes]:
        """Every one of the blocks, or else an error.

        With `adopt`, those that came from elsewhere go into the own store, if it takes them.
        """
        found, corrupt, outage = await self._search(digests, adopt)
        for digest in digests:
            if digest in found:
                continue
            if outage:
                raise Outage(str(outage)) from outage
            places = " and ".join(store.location for store in self._stores)
            problem = f"corrupt in {corrupt[digest]}" if digest in corrupt else f"not in {places}"
            raise MissingBlock(
                f"Block {digest.hex()} is {problem}. Use a store that holds the agent's blocks, "
                "or name a gateway with `promus restore REF --from URL`."
            )
        return found

    async def find(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        """Those of the blocks that can be had whole. It fails only if a store cannot say."""
        found, _, outage = await self._search(digests)
        if outage and len(found) < len(set(digests)):
            raise Outage(str(outage)) from outage
        return found

    async def aclose(self) -> None:
        async with AsyncExitStack() as stack:
            for store in self._stores:
                stack.push_async_callback(store.aclose)

    async def _search(
        self, digests: Collection[bytes], adopt: bool = False
    ) -> tuple[dict[bytes, bytes], dict[bytes, str], StorageError | None]:
        found: dict[bytes, bytes] = {}
        corrupt: dict[bytes, str] = {}
        outage = None
        for store in self._stores:
            if not (wanted := set(digests) - found.keys()):
                break
            try:
                answer = await store.get(wanted)
            except StorageError as error:
                outage = outage or error
                continue
            for digest in wanted & answer.keys():
                block = answer[digest]
                if len(block) <= MAX_BLOCK_BYTES and digest_of(block) == digest:
                    found[digest] = block
                else:
                    corrupt[digest] = store.location
            if adopt and store is not self.own:
                await self._adopt({digest: found[digest] for digest in wanted & found.keys()})
        return found, corrupt, outage

    async def _adopt(self, blocks: Mapping[bytes, bytes]) -> None:
        try:
            if self._can_adopt:
                await self.put(blocks)
        except StorageError:
            self._can_adopt = False  # a store that hangs is waited for once
