"""The client."""

import asyncio
import socket
import ssl
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self, TypedDict, Unpack

import aiohttp
import msgspec
from aiohttp.abc import AbstractResolver, ResolveResult
from multidict import CIMultiDict
from yarl import URL

from promus_core.safe_http.addresses import AddressPolicy, Resolver, resolve_by_system
from promus_core.safe_http.response import HttpError, RefusedAddressError, Response

TIMEOUT_SECONDS = 30.0
MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10
MAX_URL_LENGTH = 8192

_REDIRECTS = (301, 302, 303, 307, 308)
# An API key can go by any header's name, so only these follow a redirect to another origin.
_HARMLESS_HEADERS = ("accept", "accept-language", "content-type", "range", "user-agent")


class RequestOptions(TypedDict, total=False):
    params: Mapping[str, str | int | float] | None
    headers: Mapping[str, str] | None
    content: bytes | str | None
    data: Mapping[str, str] | None
    json: object
    follow_redirects: bool | Literal["same-host"]
    timeout: float | None
    max_bytes: int | None


class SafeHttp:
    """Each socket's own address is checked as it opens, so no spelling or DNS answer gets past.

    It keeps no cookies and uses no proxy or `.netrc`. `allow` is as for `AddressPolicy`. `timeout`
    covers a whole request with its redirects, and `max_bytes` its decompressed body.
    """

    def __init__(
        self,
        *,
        resolver: Resolver = resolve_by_system,
        allow: Iterable[str] = (),
        timeout: float = TIMEOUT_SECONDS,
        max_bytes: int = MAX_BYTES,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        self._inspector = _Inspector(resolver, AddressPolicy(allow))
        self._timeout = timeout
        self._max_bytes = max_bytes
        self._verify = verify

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if session := self.__dict__.pop("_session", None):
            await session.close()

    async def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, str | int | float] | None = None,
        headers: Mapping[str, str] | None = None,
        content: bytes | str | None = None,
        data: Mapping[str, str] | None = None,
        json: object = None,
        follow_redirects: bool | Literal["same-host"] = True,
        timeout: float | None = None,
        max_bytes: int | None = None,
    ) -> Response:
        """The body is one of `content`, `data` (a form) and `json`. Raises `HttpError`."""
        method, target, sent = method.upper(), parse_url(url), CIMultiDict(headers or {})
        target = target.extend_query(params) if params else target
        body = data if content is None else content
        if json is not None:
            body = msgspec.json.encode(json)
            sent.setdefault("Content-Type", "application/json")
        seconds = self._timeout if timeout is None else timeout
        limit = self._max_bytes if max_bytes is None else max_bytes
        try:
            async with asyncio.timeout(seconds):
                for _ in range(MAX_REDIRECTS + 1):
                    async with self._session.request(
                        method, target, headers=sent, data=body, allow_redirects=False
                    ) as answer:
                        location = _location(answer)
                        if not location or not _follows(follow_redirects, target, location):
                            return await _read(answer, location, limit)
                    if _origin(location) != _origin(target):
                        kept = (item for item in sent.items() if _is_harmless(item[0]))
                        sent = CIMultiDict(kept)
                    if _becomes_get(method, answer.status):
                        method, body = "GET", None
                        sent.popall("Content-Type", None)
                        sent.popall("Content-Length", None)
                    target = parse_url(str(location))
        except TimeoutError as error:
            raise HttpError(
                f"{target.host} did not finish answering in {seconds:g} seconds. Try again later."
            ) from error
        except (aiohttp.ClientError, ValueError, IndexError) as error:
            cause = " ".join(str(getattr(error, "os_error", error)).split())[:300]
            raise HttpError(
                f"The request to {target.host} failed: {cause}. Check the URL, or try again later."
            ) from error
        raise HttpError(f"{url} redirects more than {MAX_REDIRECTS} times. Use another URL.")

    async def get(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("GET", url, **options)

    async def head(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("HEAD", url, **options)

    async def post(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("POST", url, **options)

    async def put(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("PUT", url, **options)

    async def patch(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("PATCH", url, **options)

    async def delete(self, url: str, **options: Unpack[RequestOptions]) -> Response:
        return await self.request("DELETE", url, **options)

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            resolver=self._inspector,
            socket_factory=self._inspector.open_socket,
            ssl=self._verify or True,
        )
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),  # one client serves every principal
            headers={"User-Agent": "Promus"},
            timeout=aiohttp.ClientTimeout(),
        )


class _Inspector(AbstractResolver):
    """Checks every address of a name, and again the one that a socket is about to connect to."""

    def __init__(self, resolver: Resolver, policy: AddressPolicy) -> None:
        self._resolver = resolver
        self._policy = policy

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        addresses = await self._resolver(host)
        if not addresses:
            raise OSError(f"{host} has no address")
        for address in addresses:
            self._check(host, address, port)
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in addresses
        ]

    async def close(self) -> None:
        """It holds nothing."""

    def open_socket(self, target: tuple[Any, ...]) -> socket.socket:
        family, kind, protocol, _, (address, port, *_) = target
        self._check(address, address, port)
        return socket.socket(family, kind, protocol)

    def _check(self, host: str, address: str, port: int) -> None:
        if not self._policy.permits(address, port):
            raise RefusedAddressError(f"{host} is not on the public internet. Use a public URL.")


def parse_url(url: str) -> URL:
    """The URL as the client reads it. Raises `HttpError` unless it is HTTP and has a host."""
    if len(url) > MAX_URL_LENGTH:
        raise HttpError(f"The URL is over {MAX_URL_LENGTH:,} characters. Use a shorter one.")
    try:
        parsed = URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and URL(str(parsed)).port:
            return parsed
    except (ValueError, IndexError):  # yarl finds some faults only on a second reading
        pass
    raise HttpError(f"{url!r:.200} is no web address. Give one like https://example.com/page.")


def _location(answer: aiohttp.ClientResponse) -> URL | None:
    location = answer.headers.get("Location")
    return answer.url.join(URL(location)) if location and answer.status in _REDIRECTS else None


def _follows(rule: bool | Literal["same-host"], source: URL, location: URL) -> bool:
    return source.raw_host == location.raw_host if rule == "same-host" else rule


def _origin(url: URL) -> tuple[object, ...]:
    return url.scheme, url.raw_host, url.port


def _is_harmless(header: str) -> bool:
    return header.lower() in _HARMLESS_HEADERS


def _becomes_get(method: str, status: int) -> bool:
    return (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST")


async def _read(answer: aiohttp.ClientResponse, location: URL | None, limit: int) -> Response:
    content = bytearray()
    async for chunk in answer.content.iter_any():
        content += chunk
        if len(content) > limit:
            raise HttpError(f"{answer.url} is over {limit:,} bytes. Ask for something smaller.")
    return Response(
        url=str(answer.url),
        status_code=answer.status,
        headers=answer.headers,
        content=bytes(content),
        media_type=answer.content_type,
        encoding=_text_encoding(answer.charset),
        location=str(location) if location else None,
    )


def _text_encoding(declared: str | None) -> str:
    try:
        b" ".decode(declared or "utf-8", errors="replace")
    except (LookupError, ValueError):
        return "utf-8"
    return declared or "utf-8"
