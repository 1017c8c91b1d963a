"""What the blocks of a snapshot hold, and the limits on it."""

from typing import Annotated, Protocol, TypeVar

import msgspec

from promus_core.errors import StorageError

T = TypeVar("T")

NO_HEAD = bytes(32)

MAX_PAYLOAD_BYTES = 1_000_000  # still within a 1 MiB block when it does not compress
MAX_FILE_BYTES = 128 * 1024**2
MAX_SLOT_BYTES = 4 * 1024**3
MAX_SLOT_FILES = 1_000_000

Digest = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class Cipher(Protocol):
    """Encrypts one slot's blocks. A block opens only in the role that it was sealed for."""

    def seal(self, role: str, payload: bytes) -> bytes: ...

    def open(self, role: str, block: bytes) -> bytes: ...


# Structs rather than attrs classes: they are the stored form, and come by the hundred thousand.
class Extent(msgspec.Struct, array_like=True, frozen=True, gc=False):
    pack: Digest
    offset: Annotated[int, msgspec.Meta(ge=0)]
    length: Annotated[int, msgspec.Meta(gt=0)]


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    path: str
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_FILE_BYTES)]
    executable: bool
    modified_ns: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    digest: Digest
    extents: Annotated[tuple[Extent, ...], msgspec.Meta(max_length=256)]

    @property
    def content(self) -> tuple[bytes, bool]:
        """Two entries with equal content are the same file to a sync."""
        return self.digest, self.executable


class Child(msgspec.Struct, array_like=True, frozen=True, gc=False):
    first: str
    digest: Digest


class Root(msgspec.Struct, frozen=True):
    height: Annotated[int, msgspec.Meta(ge=0, le=8)]
    children: list[Child]


def decode(payload: bytes, shape: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(payload, type=shape)
    except (ValueError, RecursionError) as error:
        raise malformed(f"a block does not decode: {error}") from error


def malformed(problem: str) -> StorageError:
    return StorageError(
        f"The published snapshot is refused, because {problem}. Promus writes no such snapshot: "
        "someone else may hold the agent's keys."
    )
