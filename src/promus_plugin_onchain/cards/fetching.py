"""Fetches the file that a listing points to, within limits of size, time and address."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote

from multiformats import MultiformatsError, multicodec
from multiformats.cid import CID

from promus_core import BlockStore, ConfigError, PromusError, StorageError
from promus_core.chain import Call, Chain, Network
from promus_core.safe_http import SafeHttp, parse_url
from promus_core.storage import CheckedStore
from promus_plugin_onchain.cards.model import Registration
from promus_plugin_onchain.cards.reading import (
    LARGEST_FILE,
    Unreadable,
    clean,
    inline_content,
    read_registration,
    with_card,
)
from promus_plugin_onchain.settings import LONGEST_URL, DiscoverySettings

SECONDS = 5

_PUBLIC_GATEWAY = "https://ipfs.io"
_SHA2_256 = 0x12
_WORD = 32


def uri_in(encoded: bytes) -> str:
    """The one ABI-encoded string in an answer or a log. Its bytes need not be UTF-8."""
    length = int.from_bytes(encoded[_WORD : 2 * _WORD])
    return encoded[2 * _WORD : 2 * _WORD + length].decode(errors="replace").strip()


async def read_uri(chain: Chain, listing: int) -> str:
    call = chain.contracts.identity_registry.call("tokenURI", listing)
    return uri_in(await chain.read(Call(call.to, call.data)))


def parse_cid(text: str) -> CID:
    try:
        return CID.decode(text[:LONGEST_URL]).to_v1()
    except (MultiformatsError, ValueError) as error:
        raise ConfigError("That is not an IPFS CID. Write it like ipfs://bafy….") from error


class Fetcher:
    """`store` is asked for raw blocks before the gateway is. The caller closes it, and `http`."""

    def __init__(
        self,
        network: Network,
        settings: DiscoverySettings,
        http: SafeHttp,
        store: Callable[[], BlockStore],
    ) -> None:
        self._http = http
        self._store = store
        self._gateway = settings.ipfs_gateway or (None if network.local else _PUBLIC_GATEWAY)

    async def registration(self, uri: str) -> Registration:
        """Raises `Unreadable`. A linked card that cannot be read leaves what the file says."""
        found = read_registration(await self._content(uri))
        if found.card_uri:
            with suppress(Unreadable):
                return with_card(found, await self._content(found.card_uri))
        return found

    async def _content(self, uri: str) -> bytes:
        if (inline := inline_content(uri)) is not None:
            return inline
        scheme, _, rest = uri.partition("://")
        if scheme.lower() not in ("https", "ipfs"):
            raise Unreadable("Its URI is not ipfs:, https: or data:." if uri else "It has no file.")
        try:
            if scheme.lower() == "ipfs":
                return await self._from_ipfs(rest.removeprefix("ipfs/"))
            return await _get(self._http, uri)
        except PromusError as error:
            raise Unreadable(f"Its file cannot be fetched. {clean(str(error), 300)}") from error

    async def _from_ipfs(self, place: str) -> bytes:
        root, *path = place.rstrip("/").split("/")
        if {"", ".", ".."} & set(path):  # or it could reach the gateway's other pages
            raise Unreadable("Its ipfs: path is not a plain one.")
        cid = parse_cid(root)
        is_block = not path and (cid.codec, cid.hash.code) == (multicodec.RAW, _SHA2_256)
        digest = cid.hash.digest if is_block and cid.hash.size == _WORD else None
        if digest:
            with suppress(StorageError, TimeoutError):
                async with asyncio.timeout(SECONDS):
                    return (await CheckedStore(self._store()).get([digest]))[digest]
        if not self._gateway:
            raise Unreadable("Set ipfs_gateway under [plugin.onchain.discovery].")
        base = self._gateway.rstrip("/").removesuffix("/ipfs")
        url = "/".join([base, "ipfs", str(cid), *(quote(part, safe="") for part in path)])
        if allowed := _own_address(base):
            async with SafeHttp(allow=allowed) as http:
                content = await _get(http, url)
        else:
            content = await _get(self._http, url)
        if digest and hashlib.sha256(content).digest() != digest:
            raise Unreadable("The gateway gave other bytes than the CID names.")
        return content


def _own_address(gateway: str) -> list[str]:
    """The operator's gateway may be private if they gave its address. It opens that port alone."""
    url = parse_url(gateway)
    try:
        address = ip_address("127.0.0.1" if url.host == "localhost" else url.host or "")
    except ValueError:
        return []
    return [f"[{address}]:{url.port}" if address.version == 6 else f"{address}:{url.port}"]


async def _get(http: SafeHttp, url: str) -> bytes:
    response = await http.get(url, timeout=SECONDS, max_bytes=LARGEST_FILE)
    return response.raise_for_status().content
