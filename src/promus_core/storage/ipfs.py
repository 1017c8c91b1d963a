"""Blocks on IPFS, through Kubo's RPC API or a read gateway."""

import asyncio
import ipaddress
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from io import BytesIO
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from promus_core.crypto import cid_of
from promus_core.errors import ConfigError, StorageError
from promus_core.redaction import redact
from promus_core.storage.blocks import MAX_BLOCK_BYTES

_SEARCH_SECONDS = 30  # an online node would look for a missing block forever
_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=_SEARCH_SECONDS + 15)
_CONNECTIONS = 32
_NOT_FOUND = ("not found", "could not find", "deadline exceeded")


class _Reply(msgspec.Struct, rename="pascal"):
    key: str = ""
    message: str = ""


class _HttpStore(ABC):
    _kind: str
    _fix: str

    def __init__(self, url: str, suffix: str) -> None:
        try:
            parsed = URL(url.strip())
        except ValueError:
            parsed = URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ConfigError(f"The {self._kind} {url!r} is not an http(s) URL. {self._fix}")
        self._url = parsed.with_path(
            parsed.path.rstrip("/").removesuffix(suffix) + suffix, keep_query=True
        )
        self._session: aiohttp.ClientSession | None = None
        self.location = redact(str(parsed))
        self.on_this_machine = _is_loopback(parsed.host)

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        # Every request ends before an error is raised, so that none outlives the store.
        answers = await asyncio.gather(*map(self._get, digests), return_exceptions=True)
        blocks = {}
        for digest, answer in zip(digests, answers, strict=True):
            if isinstance(answer, BaseException):
                raise answer
            if answer is not None:
                blocks[digest] = answer
        return blocks

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    @abstractmethod
    async def _get(self, digest: bytes) -> bytes | None: ...

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            connector = aiohttp.TCPConnector(limit=_CONNECTIONS)
            self._session = aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT)
        url = self._url.with_path(f"{self._url.path}/{path}", keep_query=True)
        try:
            async with self._session.request(method, url, **options) as response:
                yield response
        except TimeoutError as error:
            raise self._failure("did not answer in time") from error
        except aiohttp.ClientError as error:
            raise self._failure(f"cannot be reached ({type(error).__name__})") from error

    def _failure(self, problem: str, fix: str = "") -> StorageError:
        return StorageError(f"The {self._kind} at {self.location} {problem}. {fix or self._fix}")


class KuboStore(_HttpStore):
    """Pins what it stores. Only this store sends the token, and it follows no redirect."""

    _kind = "IPFS API"
    _fix = "Run `ipfs daemon`, or set PROMUS_IPFS_API_URL to a node, like http://127.0.0.1:5001."

    def __init__(self, url: str, token: str = "") -> None:
        super().__init__(url, "/api/v0")
        if not token.isprintable() or (token and self._url.user is not None):
            raise ConfigError(
                "PROMUS_IPFS_API_TOKEN must be one line, and cannot go with a password in the "
                "API's URL. Correct it or unset it."
            )
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        form = aiohttp.FormData()
        for block in blocks.values():
            form.add_field("file", BytesIO(block), filename="block")
        options = {"cid-codec": "raw", "mhtype": "sha2-256", "pin": "true"}
        status, body = await self._call("block/put", options, form)
        if status != HTTPStatus.OK:
            raise self._refusal(status, body)
        # A failure halfway still has status 200, so count what the node says that it kept.
        if {reply.key for reply in _replies(body)} != set(map(cid_of, blocks)):
            raise self._failure("did not keep every block", "Check the node's log and free space.")

    async def _get(self, digest: bytes) -> bytes | None:
        options = {"arg": cid_of(digest), "timeout": f"{_SEARCH_SECONDS}s"}
        status, body = await self._call("block/get", options)
        if status == HTTPStatus.OK:
            return body
        if any(words in reply.message for reply in _replies(body) for words in _NOT_FOUND):
            return None
        raise self._refusal(status, body)

    async def _call(
        self, command: str, options: dict[str, str], form: aiohttp.FormData | None = None
    ) -> tuple[int, bytes]:
        async with self._request(
            "POST", command, params=options, data=form, headers=self._headers, allow_redirects=False
        ) as response:
            if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise self._failure("refused access", "Check PROMUS_IPFS_API_TOKEN.")
            return response.status, await _read_block(response)

    def _refusal(self, status: int, body: bytes) -> StorageError:
        reason = "".join(f": {reply.message[:200]!r}" for reply in _replies(body)[:1])
        return self._failure(f"answered {status}{reason}")


class GatewayStore(_HttpStore):
    _kind = "IPFS gateway"
    _fix = "Name a working gateway, like http://127.0.0.1:8080/ipfs."

    def __init__(self, url: str) -> None:
        super().__init__(url, "/ipfs")

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        raise self._failure("cannot store blocks", "Set PROMUS_IPFS_API_URL to a Kubo node.")

    async def _get(self, digest: bytes) -> bytes | None:
        headers = {"Accept": "application/vnd.ipld.raw"}
        async with self._request(
            "GET", cid_of(digest), params={"format": "raw"}, headers=headers
        ) as response:
            if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GATEWAY_TIMEOUT):
                return None
            if response.status != HTTPStatus.OK:
                raise self._failure(f"answered {response.status}")
            return await _read_block(response)


async def _read_block(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(MAX_BLOCK_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial


def _replies(body: bytes) -> list[_Reply]:
    try:
        return msgspec.json.Decoder(_Reply).decode_lines(body)
    except ValueError:
        return []  # not Kubo's answer, but a proxy's or another server's


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
