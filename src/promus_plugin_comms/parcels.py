"""Content that is too large for the chain travels in encrypted blocks."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from http import HTTPStatus
from os import PathLike
from pathlib import Path

import attrs
from msgspec import msgpack

from promus_core import BlockStore, ConfigError, LimitError, PluginContext, StorageError, crypto
from promus_core.safe_http import HttpError, SafeHttp
from promus_core.storage import MAX_BLOCK_BYTES, CheckedStore, digest_of
from promus_plugin_comms import formats
from promus_plugin_comms.formats import Content, File, Parcel, Pointer

CHUNK_BYTES = MAX_BLOCK_BYTES - 29  # less a version, a nonce and a tag
MODEL_CHARACTERS = 100_000
"""The most text from another agent that goes into one prompt."""

_FETCH_SECONDS = 120


def clean(text: str) -> str:
    """A command line can hold bytes that are no text."""
    return text.encode(errors="replace").decode()


def compose(text: str, paths: Iterable[str | PathLike[str]] = ()) -> Content:
    files, room = [], formats.MAX_FILE_BYTES
    try:
        for path in map(Path, paths):
            with path.open("rb") as file:
                files.append(File(path.name, file.read(room + 1)))
            if (room := room - len(files[-1].data)) < 0:
                break
        content = Content(clean(text), tuple(files))
    except OSError as error:
        raise ConfigError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except ValueError as error:
        raise LimitError(f"That cannot be sent: {error}.") from error
    if not (content.text.strip() or content.files):
        raise ConfigError("There is nothing to send. Give some text.")
    return content


class Parcels:
    def __init__(self, ctx: PluginContext) -> None:
        self._ctx = ctx
        self._http = SafeHttp(allow=ctx.settings.private_gateways, max_bytes=MAX_BLOCK_BYTES)

    async def pack(self, content: Content) -> Parcel:
        if not content.files and len(content.text.encode()) <= formats.INLINE_BYTES:
            return content
        key, encoded = crypto.new_key(), msgpack.encode(content)
        chunks = (encoded[at : at + CHUNK_BYTES] for at in range(0, len(encoded), CHUNK_BYTES))
        sealed = (formats.seal_under(key, "parcel", chunk) for chunk in chunks)
        blocks = {digest_of(block): block for block in sealed}
        await self._ctx.require(BlockStore).put(blocks)
        return Pointer(key, tuple(blocks), self._ctx.settings.gateway)

    async def unpack(self, parcel: Parcel) -> Content:
        """Raises `StorageError` while a block cannot be had, and `Unreadable` if it is no good."""
        if isinstance(parcel, Content):
            return parcel
        hinted = [_Hint(self._http, parcel.gateway)] if parcel.gateway else []
        sources = CheckedStore(*hinted, self._ctx.require(BlockStore))
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                blocks = await sources.find(parcel.blocks)
        except TimeoutError:
            blocks = {}
        if blocks.keys() != set(parcel.blocks):
            raise StorageError("Its blocks cannot be found yet. Its sender should set a gateway.")
        chunks = (formats.open_under(parcel.key, "parcel", blocks[each]) for each in parcel.blocks)
        return formats.decode(b"".join(chunks), Content)

    async def aclose(self) -> None:
        await self._http.aclose()


@attrs.frozen
class _Hint:
    """A gateway that another agent named, as a read-only store."""

    _http: SafeHttp
    location: str
    on_this_machine = False

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        base, blocks = self.location.rstrip("/").removesuffix("/ipfs"), {}
        try:
            for digest in digests:
                response = await self._http.get(
                    f"{base}/ipfs/{crypto.cid_of(digest)}",
                    params={"format": "raw"},
                    headers={"Accept": "application/vnd.ipld.raw"},
                )
                if response.status_code != HTTPStatus.OK:
                    break
                blocks[digest] = response.content
        except HttpError as error:
            raise StorageError(f"Its sender's gateway cannot be used. {error}") from error
        return blocks

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        raise StorageError("Another agent's gateway cannot store blocks.")

    async def aclose(self) -> None:
        """The client belongs to `Parcels`."""
