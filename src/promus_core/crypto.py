"""The ciphers of docs/format.md: AES-256-GCM for blocks, and ECIES on secp256k1 for keys."""

import hashlib
import os
from collections.abc import Iterable

import ecies
from Crypto.Cipher import AES
from Crypto.Hash import SHA256
from Crypto.Protocol.KDF import HKDF
from ecies.keys import PrivateKey, PublicKey
from multiformats import multicodec
from multiformats.cid import CID
from multiformats.multihash import Multihash

from promus_core.errors import StorageError

FORMAT_VERSION = 1
CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141

_NONCE_BYTES, _TAG_BYTES, _KEY_ID_BYTES = 12, 16, 8
_SHA2_256 = 0x12
_ECIES = ecies.config.Config()  # our own, since any other library may change the global one


def label(name: str) -> bytes:
    """Keeps each use of a key apart from every other."""
    return f"promus/{FORMAT_VERSION}/{name}".encode()


def cid_of(digest: bytes) -> str:
    """The CID under which IPFS keeps the raw block with this SHA-256 digest."""
    return str(CID(1, multicodec.RAW, Multihash.wrap(_SHA2_256, digest)))


def new_key() -> bytes:
    """Thirty-two random bytes that serve as an AES key or as a secp256k1 private key."""
    return PrivateKey("secp256k1").secret


def derive_key(secret: bytes, salt: bytes, purpose: str) -> bytes:
    """A secp256k1 private key that follows from `secret`."""
    stretched = HKDF(secret, 32, salt, SHA256, context=label(purpose))
    assert isinstance(stretched, bytes)
    return (int.from_bytes(stretched) % (CURVE_ORDER - 1) + 1).to_bytes(32)


def public_key(private_key: bytes) -> bytes:
    """The compressed form, 33 bytes."""
    return PrivateKey("secp256k1", private_key).public_key.to_bytes(compressed=True)


def check_public_key(key: bytes) -> None:
    """Raises ValueError unless `key` is a point on the curve."""
    PublicKey("secp256k1", key).to_bytes(compressed=True)


def wrap(recipient: bytes, secret: bytes) -> bytes:
    return ecies.encrypt(recipient, secret, _ECIES)


def unwrap(private_key: bytes, wrapped: bytes) -> bytes:
    """Raises ValueError if `wrapped` is damaged or meant for another key."""
    return ecies.decrypt(private_key, wrapped, _ECIES)


def encrypt(key: bytes, plaintext: bytes, associated: bytes) -> bytes:
    """The nonce, the ciphertext and the tag."""
    nonce = os.urandom(_NONCE_BYTES)
    cipher = AES.new(key, AES.MODE_GCM, nonce=nonce)
    cipher.update(associated)
    return b"".join((nonce, *cipher.encrypt_and_digest(plaintext)))


def decrypt(key: bytes, sealed: bytes, associated: bytes) -> bytes:
    """Raises ValueError unless `encrypt` made `sealed` with this key and associated data."""
    cipher = AES.new(key, AES.MODE_GCM, nonce=sealed[:_NONCE_BYTES])
    cipher.update(associated)
    return cipher.decrypt_and_verify(sealed[_NONCE_BYTES:-_TAG_BYTES], sealed[-_TAG_BYTES:])


def key_id(key: bytes) -> bytes:
    return hashlib.sha256(label("key-id") + key).digest()[:_KEY_ID_BYTES]


class BlockCipher:
    """Seals one slot's blocks under `key`, and opens those of `key` and of the `retired` keys."""

    def __init__(self, slot: str, key: bytes, retired: Iterable[bytes] = ()) -> None:
        self._slot = slot
        self._keys = {_header(each): each for each in (*retired, key)}
        self._header = _header(key)

    def seal(self, role: str, payload: bytes) -> bytes:
        associated = self._header + label(f"{self._slot}/{role}")
        return self._header + encrypt(self._keys[self._header], payload, associated)

    def open(self, role: str, block: bytes) -> bytes:
        header, sealed = block[: len(self._header)], block[len(self._header) :]
        if header not in self._keys:
            raise self._unreadable(role, "is under a key or format version that this host lacks")
        try:
            return decrypt(self._keys[header], sealed, header + label(f"{self._slot}/{role}"))
        except ValueError as error:
            raise self._unreadable(role, "fails its authentication") from error

    def _unreadable(self, role: str, problem: str) -> StorageError:
        return StorageError(
            f"Cannot decrypt the {self._slot} slot: its {role} block {problem}. Upgrade Promus; "
            "if that does not help, someone else may hold the agent's wallet key."
        )


def _header(key: bytes) -> bytes:
    return bytes([FORMAT_VERSION]) + key_id(key)
