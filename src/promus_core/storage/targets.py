"""Places that keep a copy of an agent's blocks: its own store, and its replicas."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Protocol, TypeVar

from promus_core.storage.blocks import BlockStore, CheckedStore, ManagedStore

T = TypeVar("T")

OnHeld = Callable[[Collection[bytes]], None]

_BATCH_BLOCKS = 16


class Target(Protocol):
    location: str
    on_this_machine: bool
    can_remove: bool

    @property
    def reader(self) -> BlockStore | None:
        """Reads from this place and no other, if it can be read at all."""

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        """Those of the blocks that it claims to keep for good."""

    async def fill(
        self, digests: Sequence[bytes], source: CheckedStore, on_held: OnHeld, *, wait: bool = True
    ) -> None:
        """Give it the blocks that it lacks, in order, and tell `on_held` of those that it has.

        A place that fetches blocks in its own time may still lack some, even after the `wait`.
        """

    async def remove(self, digests: Collection[bytes]) -> None: ...

    async def aclose(self) -> None: ...


class StoreTarget:
    def __init__(self, store: BlockStore) -> None:
        self.reader = store
        self.location = store.location
        self.on_this_machine = store.on_this_machine
        self._managed = store if isinstance(store, ManagedStore) else None
        self.can_remove = self._managed is not None

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        if self._managed:
            return await self._managed.held(digests)
        return await readable(self.reader, digests)

    async def fill(
        self, digests: Sequence[bytes], source: CheckedStore, on_held: OnHeld, *, wait: bool = True
    ) -> None:
        for batch in batches(digests):
            present = await self.held(batch)
            on_held(present)
            if missing := [digest for digest in batch if digest not in present]:
                blocks = await source.get(missing)
                await self.reader.put({digest: blocks[digest] for digest in missing})
                on_held(missing)

    async def remove(self, digests: Collection[bytes]) -> None:
        if self._managed:
            await self._managed.remove(digests)

    async def aclose(self) -> None:
        await self.reader.aclose()


async def readable(
    store: BlockStore, digests: Collection[bytes], on_read: OnHeld = lambda _digests: None
) -> set[bytes]:
    """Those of the blocks that come back from the store and match their digests."""
    checked, whole = CheckedStore(store), set[bytes]()
    for batch in batches(list(digests)):
        whole.update(await checked.find(batch))
        on_read(batch)
    return whole


def batches(items: Sequence[T], size: int = _BATCH_BLOCKS) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
