"""Joins the contents of files into packs."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from promus_core.snapshot.records import MAX_PAYLOAD_BYTES, Extent
from promus_core.snapshot.transfer import Block, Vault

# The list that waits for an extent, and that extent's offset and length.
_Piece = tuple[list[Extent], int, int]


class Packer:
    """Its methods yield finished packs. One is sealed in a thread while the next fills."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._sealer = ThreadPoolExecutor(1, thread_name_prefix="promus-packer")
        self._payload = bytearray()
        self._pieces: list[_Piece] = []
        self._sealing: tuple[Future[Block], list[_Piece]] | None = None

    def add(self, content: bytes, extents: list[Extent]) -> Iterator[Block]:
        """`extents` is filled in as the packs that hold `content` are yielded."""
        rest = memoryview(content)
        while rest:
            piece = rest[: MAX_PAYLOAD_BYTES - len(self._payload)]
            rest = rest[len(piece) :]
            self._pieces.append((extents, len(self._payload), len(piece)))
            self._payload += piece
            if len(self._payload) == MAX_PAYLOAD_BYTES:
                yield from self.end_pack()

    def end_pack(self) -> Iterator[Block]:
        if self._payload:
            sealed = self._sealer.submit(self._vault.seal, "pack", bytes(self._payload))
            yield from self.collect()
            self._sealing = sealed, self._pieces
            self._payload, self._pieces = bytearray(), []

    def collect(self) -> Iterator[Block]:
        """Wait for the pack that is being sealed."""
        if self._sealing:
            (sealed, pieces), self._sealing = self._sealing, None
            digest, block = sealed.result()
            for extents, offset, length in pieces:
                extents.append(Extent(digest, offset, length))
            yield digest, block

    def close(self) -> None:
        self._sealer.shutdown(wait=False)
