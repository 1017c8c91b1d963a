"""A stream under a passphrase: scrypt, then AES-256-GCM in numbered chunks, the last one marked."""

import io
import os
import struct
import unicodedata
from typing import TYPE_CHECKING, Any, BinaryIO

from Crypto.Cipher import AES
from Crypto.Protocol.KDF import scrypt

from promus_core.errors import StorageError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

MAGIC = b"promus-archive\n"
COST = 17  # scrypt's N is 2 to this power, which takes 128 MiB
CHUNK_BYTES = 1 << 20

_HEADER = struct.Struct(f">{len(MAGIC)}sBB16s")
_VERSION, _HIGHEST_COST, _TAG_BYTES = 1, 20, 16


class _Chunks:
    def __init__(self, header: bytes, passphrase: str) -> None:
        _magic, _version, cost, salt = _HEADER.unpack(header)
        secret: Any = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
        self._key: Any = scrypt(secret, salt, 32, N=2**cost, r=8, p=1)
        self._header = header
        self.count = 0

    def next_cipher(self, is_last: bool) -> Any:
        nonce = self.count.to_bytes(11) + bytes([is_last])
        self.count += 1
        return AES.new(self._key, AES.MODE_GCM, nonce=nonce).update(self._header)


class Sealer:
    """Without `finish`, the stream stays cut short, and no reader accepts it."""

    def __init__(self, target: BinaryIO, passphrase: str) -> None:
        header = _HEADER.pack(MAGIC, _VERSION, COST, os.urandom(16))
        self._chunks = _Chunks(header, passphrase)
        self._target = target
        self._waiting = bytearray()
        target.write(header)

    def write(self, data: "ReadableBuffer") -> int:
        self._waiting += data
        while len(self._waiting) >= CHUNK_BYTES:
            self._seal(self._waiting[:CHUNK_BYTES], is_last=False)
            del self._waiting[:CHUNK_BYTES]
        return len(memoryview(data))

    def flush(self) -> None:
        """Chunks have one size, so there is nothing to send early."""

    def finish(self) -> None:
        self._seal(self._waiting, is_last=True)

    def _seal(self, chunk: bytearray, *, is_last: bool) -> None:
        self._target.writelines(self._chunks.next_cipher(is_last).encrypt_and_digest(chunk))


class Opener(io.RawIOBase):
    """It gives out no byte before that byte's chunk has passed its authentication."""

    def __init__(self, source: BinaryIO, passphrase: str) -> None:
        header = source.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(MAGIC):
            raise StorageError("That is not a Promus archive. Make one with `promus export`.")
        _magic, version, cost, _salt = _HEADER.unpack(header)
        if version != _VERSION or not 0 < cost <= _HIGHEST_COST:
            raise StorageError("The archive is damaged, or from a newer Promus. Upgrade Promus.")
        self._chunks = _Chunks(header, passphrase)
        self._source = source
        self._ready, self._has_ended = io.BytesIO(), False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not (count := self._ready.readinto(buffer)) and not self._has_ended:
            sealed = self._source.read(CHUNK_BYTES + _TAG_BYTES)
            self._has_ended = len(sealed) < CHUNK_BYTES + _TAG_BYTES
            cipher = self._chunks.next_cipher(self._has_ended)
            try:
                chunk = cipher.decrypt_and_verify(sealed[:-_TAG_BYTES], sealed[-_TAG_BYTES:])
            except ValueError:
                raise StorageError(
                    "The passphrase is wrong, or the archive is damaged. Check both."
                    if self._chunks.count == 1
                    else "The archive is damaged or cut short. Copy it again."
                ) from None
            self._ready = io.BytesIO(chunk)
        return count
