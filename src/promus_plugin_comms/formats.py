"""The sealed formats of docs/messages-and-jobs.md. Nothing here touches a network."""

import hashlib
from collections.abc import Callable
from typing import Annotated, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct, msgpack

from promus_core import PromusError, crypto
from promus_plugin_comms.directory import Party
from promus_plugin_comms.settings import LONGEST_GATEWAY, LONGEST_NAME

T = TypeVar("T")

INLINE_BYTES = 3072
MAX_TEXT_BYTES = 1 << 20
MAX_FILES = 32
MAX_FILE_BYTES = 16 << 20
"""All of a message's files together."""
MAX_BLOCKS = 18
VERSION = bytes([crypto.FORMAT_VERSION])

Opener: TypeAlias = Callable[[bytes], bytes | None]
"""Undoes `crypto.wrap` with one's own inbox keys."""

_Bytes32 = Annotated[bytes, Meta(min_length=32, max_length=32)]
_LONGEST_FILE_NAME = 200


class Unreadable(PromusError):
    """What another agent sealed is damaged, or was made for someone or something else."""


class File(Struct, frozen=True):
    name: str
    data: bytes

    def __post_init__(self) -> None:
        is_plain = self.name.isprintable() and not {"/", "\\"} & set(self.name)
        if not (
            is_plain and self.name.strip(". ") and len(self.name.encode()) <= _LONGEST_FILE_NAME
        ):
            raise ValueError(f"{self.name!r:.60} cannot be a file's name")


class Content(Struct, frozen=True, tag="content", omit_defaults=True):
    text: str
    files: tuple[File, ...] = ()

    def __post_init__(self) -> None:
        if len(self.text.encode()) > MAX_TEXT_BYTES:
            raise ValueError(f"the text is over {MAX_TEXT_BYTES >> 20} MiB")
        if len(self.files) > MAX_FILES or sum(len(f.data) for f in self.files) > MAX_FILE_BYTES:
            raise ValueError(
                f"the limit is {MAX_FILES} files, of {MAX_FILE_BYTES >> 20} MiB in all"
            )
        if len({file.name.casefold() for file in self.files}) < len(self.files):
            raise ValueError("two files have the same name")


class Pointer(Struct, frozen=True, tag="pointer", omit_defaults=True):
    """A `Content` in encrypted blocks."""

    key: _Bytes32
    blocks: Annotated[tuple[_Bytes32, ...], Meta(min_length=1, max_length=MAX_BLOCKS)]
    gateway: Annotated[str, Meta(max_length=LONGEST_GATEWAY)] | None = None


Parcel: TypeAlias = Content | Pointer


class Letter(Struct, frozen=True):
    """`depth` is 0 for a message that someone asked for, and one more in each unattended reply."""

    chain: int
    sender: Party
    recipient: Party
    id: Annotated[bytes, Meta(min_length=16, max_length=16)]
    depth: Annotated[int, Meta(ge=0, le=1_000_000)]
    parcel: Parcel


class Brief(Struct, frozen=True):
    chain: int
    buyer: Party
    provider: Party
    offering: Annotated[str, Meta(max_length=LONGEST_NAME)] | None
    parcel: Parcel


class SealedBrief(Struct, frozen=True):
    """Each side can get the job's key from the chain alone, and a steward can check a copy."""

    buyer_key: bytes
    provider_key: bytes
    commitment: bytes
    brief: bytes


class Evidence(Struct, frozen=True):
    """`terms` is the job's `termsHash`, and `side` is 0 for the buyer and 1 for the provider."""

    terms: bytes
    side: int
    key: bytes
    statement: str


def seal_to(inbox_key: bytes, purpose: str, value: object) -> bytes:
    return VERSION + crypto.wrap(inbox_key, _heading(purpose) + msgpack.encode(value))


def open_own(opener: Opener, purpose: str, sealed: bytes, shape: type[T]) -> T:
    opened, heading = opener(_after_version(sealed)), _heading(purpose)
    if opened is None or not opened.startswith(heading):
        raise Unreadable("It was not sealed to this agent for this purpose.")
    return decode(opened[len(heading) :], shape)


def seal_under(key: bytes, purpose: str, plain: bytes, context: bytes = b"") -> bytes:
    return VERSION + crypto.encrypt(key, plain, crypto.label(purpose) + context)


def open_under(key: bytes, purpose: str, sealed: bytes, context: bytes = b"") -> bytes:
    try:
        return crypto.decrypt(key, _after_version(sealed), crypto.label(purpose) + context)
    except ValueError as error:
        raise Unreadable("It does not decrypt with its key.") from error


def decode(data: bytes, shape: type[T]) -> T:
    try:
        return msgpack.decode(data, type=shape)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Unreadable("It is malformed, or past a limit.") from error


def commitment_to(key: bytes) -> bytes:
    return hashlib.sha256(crypto.label("job/commitment") + key).digest()


def seal_brief(brief: Brief, key: bytes, buyer_key: bytes, provider_key: bytes) -> bytes:
    sealed = SealedBrief(
        seal_to(buyer_key, "job/key", key),
        seal_to(provider_key, "job/key", key),
        commitment_to(key),
        seal_under(key, "job/brief", msgpack.encode(brief)),
    )
    return VERSION + msgpack.encode(sealed)


def read_sealed_brief(attachment: bytes) -> SealedBrief:
    return decode(_after_version(attachment), SealedBrief)


def open_brief(sealed: SealedBrief, key: bytes) -> Brief:
    # AES-GCM alone would let a ciphertext open one way for the provider and another for a steward.
    if len(key) != 32 or commitment_to(key) != sealed.commitment:
        raise Unreadable("Its key is not the one that the buyer committed to.")
    return decode(open_under(key, "job/brief", sealed.brief), Brief)


def seal_result(key: bytes, terms: bytes, parcel: Parcel) -> bytes:
    return seal_under(key, "job/result", msgpack.encode(parcel), terms)


def open_result(key: bytes, terms: bytes, delivery: bytes) -> Parcel:
    return decode(open_under(key, "job/result", delivery, terms), Parcel)  # type: ignore[arg-type]


def _heading(purpose: str) -> bytes:
    return crypto.label(purpose) + b"\0"


def _after_version(sealed: bytes) -> bytes:
    if sealed[:1] != VERSION:
        raise Unreadable("It is in a format that is not known here.")
    return sealed[1:]
