"""A replica on any service with the IPFS Pinning Service API.

The API takes no content: the service fetches each block from this host's Kubo, in its own time.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import msgspec

from promus_core.crypto import cid_of
from promus_core.errors import StorageError
from promus_core.storage.blocks import BlockStore, CheckedStore
from promus_core.storage.http import HttpService, for_each
from promus_core.storage.ipfs import KuboStore
from promus_core.storage.targets import OnHeld, batches

T = TypeVar("T")

_CIDS_IN_A_QUERY, _MOST_RESULTS, _MOST_ADDRESSES = 10, 1000, 20  # the API's limits
_POLL_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 3, 6, 8)


class _Pin(msgspec.Struct):
    cid: str


class _Request(msgspec.Struct):
    requestid: Annotated[str, msgspec.Meta(pattern=r"\A(?!\.+\Z)[^/]+\Z")]
    status: str
    pin: _Pin
    delegates: list[str] | None = None
    info: dict[str, Any] | None = None


class _Results(msgspec.Struct):
    results: list[_Request] | None


class PinningService(HttpService):
    _kind = "pinning service"
    _fix = "Check the account there, and its url under storage.replicas."
    can_remove = True

    def __init__(
        self,
        url: str,
        token: str,
        variable: str | None,
        origin: BlockStore,
        reader: BlockStore | None,
    ) -> None:
        super().__init__(url, "/pins", token, variable)
        self._url = self._url.parent.with_query(self._url.query)
        self._origin = origin
        self._greeted: set[str] = set()
        self.reader = reader

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        return _pinned(await self._requests(digests))

    async def fill(
        self, digests: Sequence[bytes], source: CheckedStore, on_held: OnHeld, *, wait: bool = True
    ) -> None:
        if not isinstance(origin := self._origin, KuboStore):
            problem = "fetches blocks over IPFS, but this host's store is no Kubo node"
            raise self._failure(problem, 'Set storage.backend to "ipfs".')
        origins, waiting = _best_addresses(await origin.addresses()), set(digests)
        for batch in batches(digests, _CIDS_IN_A_QUERY):
            requests = await self._requests(batch)
            on_held(pinned := _pinned(requests))
            waiting -= pinned
            for digest in batch:
                if digest not in pinned:
                    request = await self._ask_for(digest, requests[digest], origins)
                    await self._greet(origin, request.delegates or [])
        for pause in _POLL_PAUSES if wait else ():
            if waiting:
                await asyncio.sleep(pause)
                on_held(pinned := await self._poll(waiting))
                waiting -= pinned

    async def remove(self, digests: Collection[bytes]) -> None:
        for requests in (await self._requests(digests)).values():
            for request in requests:
                await self._delete(request)

    async def aclose(self) -> None:
        await super().aclose()
        if self.reader:
            await self.reader.aclose()

    async def _requests(self, digests: Collection[bytes]) -> dict[bytes, list[_Request]]:
        """The service remembers them, so a crash or a second host orders no pin twice."""
        found: dict[bytes, list[_Request]] = {digest: [] for digest in digests}
        for batch in batches(list(digests), _CIDS_IN_A_QUERY):
            by_cid = {cid_of(digest): found[digest] for digest in batch}
            query = {
                "cid": ",".join(by_cid),
                "status": "queued,pinning,pinned,failed",
                "limit": _MOST_RESULTS,
            }
            answer = await self._call("GET", "pins", params=query)
            for request in self._decode(*answer, _Results).results or ():
                by_cid.get(request.pin.cid, []).append(request)
        return found

    async def _ask_for(
        self, digest: bytes, earlier: list[_Request], origins: list[str]
    ) -> _Request:
        for request in earlier:
            if request.status != "failed":
                return request
            await self._delete(request)
        pin = {"cid": cid_of(digest), "name": "promus", "origins": origins}
        return self._decode(*await self._call("POST", "pins", json=pin), _Request)

    async def _greet(self, origin: KuboStore, delegates: list[str]) -> None:
        """A node behind NAT can be reached only over a connection that it opened itself."""

        async def connect(address: str) -> None:
            with suppress(StorageError):  # the service may find this node some other way
                await origin.connect(address)

        new = set(delegates[:_MOST_ADDRESSES]) - self._greeted
        self._greeted |= new
        await for_each(new, connect)

    async def _poll(self, digests: Collection[bytes]) -> set[bytes]:
        found = await self._requests(digests)
        for requests in found.values():
            if requests and all(request.status == "failed" for request in requests):
                why = str((requests[0].info or {}).get("status_details", "no reason given"))
                raise self._failure(
                    f"could not pin a block: {why[:200]!r}",
                    "See that this host's Kubo is online, and check the account there.",
                )
        return _pinned(found)

    async def _delete(self, request: _Request) -> None:
        status, body = await self._call("DELETE", f"pins/{request.requestid}")
        if status != HTTPStatus.NOT_FOUND:
            self._require_success(status, body)

    def _decode(self, status: int, body: bytes, shape: type[T]) -> T:
        self._require_success(status, body)
        try:
            return msgspec.json.decode(body, type=shape)
        except (ValueError, RecursionError) as error:
            raise self._failure("does not speak the Pinning Service API") from error

    def _require_success(self, status: int, body: bytes) -> None:
        if not HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
            raise self._failure(f"answered {status}: {body[:200].decode(errors='replace')!r}")


def _pinned(found: dict[bytes, list[_Request]]) -> set[bytes]:
    return {digest for digest, each in found.items() if any(r.status == "pinned" for r in each)}


def _best_addresses(addresses: list[str]) -> list[str]:
    """A node often has more addresses than the API takes. Its loopback ones go last."""
    distinct = dict.fromkeys(addresses)
    ranked = sorted(distinct, key=lambda address: address.startswith(("/ip4/127.", "/ip6/::1/")))
    return ranked[:_MOST_ADDRESSES]
