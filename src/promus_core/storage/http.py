"""What the clients of Kubo, gateways and pinning services share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from promus_core.errors import ConfigError, StorageError
from promus_core.redaction import redact
from promus_core.storage.blocks import MAX_BLOCK_BYTES
from promus_core.storage.places import is_on_this_machine

K = TypeVar("K")
T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=10, sock_read=45)
_CONNECTIONS = 32


class HttpService:
    """One server. Its token goes to no other, since a call that carries it follows no redirect."""

    _kind: str
    _fix: str

    def __init__(self, url: str, suffix: str, token: str = "", variable: str | None = None) -> None:
        try:
            parsed = URL(url.strip())
        except ValueError:
            parsed = URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ConfigError(f"The {self._kind} {url!r} is not an http(s) URL. {self._fix}")
        self._url = parsed.with_path(
            parsed.path.rstrip("/").removesuffix(suffix) + suffix, keep_query=True
        )
        self._token = token
        self._token_fix = f"Check {variable}." if variable else "Give the replica a token_env."
        self._session: aiohttp.ClientSession | None = None
        self.location = redact(str(parsed))
        self.on_this_machine = is_on_this_machine(str(parsed))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _call(self, method: str, path: str, **options: Any) -> tuple[int, bytes]:
        """The status and the body of a request with the token."""
        if not self._token.isprintable() or (self._token and self._url.user is not None):
            problem = "needs a token of one line, and then no password in its URL"
            raise self._failure(problem, self._token_fix)
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        async with self._request(
            method, path, headers=headers, allow_redirects=False, **options
        ) as response:
            if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise self._failure("refused access", self._token_fix)
            return response.status, await read_block(response)

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session is None:
            connector = aiohttp.TCPConnector(limit=_CONNECTIONS)
            self._session = aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT)
        url = self._url.joinpath(path).with_query(self._url.query)
        try:
            async with self._session.request(method, url, **options) as response:
                yield response
        except TimeoutError as error:
            raise self._failure("did not answer in time") from error
        except aiohttp.ClientError as error:
            raise self._failure(f"cannot be reached ({type(error).__name__})") from error

    def _failure(self, problem: str, fix: str = "") -> StorageError:
        return StorageError(f"The {self._kind} at {self.location} {problem}. {fix or self._fix}")


async def for_each(keys: Collection[K], ask: Callable[[K], Awaitable[T]]) -> dict[K, T]:
    """The answers by key. Every request ends before an error is raised, and no more begin."""
    answers: dict[K, T] = {}
    waiting = list(keys)

    async def work() -> None:
        try:
            while waiting:
                key = waiting.pop()
                answers[key] = await ask(key)
        finally:
            waiting.clear()

    workers = (work() for _ in range(min(len(waiting), _CONNECTIONS)))
    for outcome in await asyncio.gather(*workers, return_exceptions=True):
        if outcome:
            raise outcome
    return answers


async def read_block(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(MAX_BLOCK_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial
