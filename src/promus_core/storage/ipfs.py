"""Blocks on IPFS, through Kubo's RPC API or a read gateway."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from io import BytesIO

import aiohttp
import msgspec

from promus_core.crypto import cid_of
from promus_core.errors import StorageError
from promus_core.storage.http import HttpService, for_each, read_block

_SEARCH_TIME = "30s"  # an online node would look for a missing block forever
_NOT_FOUND = ("not found", "could not find", "deadline exceeded")
_NOT_PINNED = ("not pinned",)


class _Reply(msgspec.Struct, rename="pascal"):
    key: str = ""
    message: str = ""
    addresses: list[str] | None = None


class KuboStore(HttpService):
    """Pins what it stores. `variable` is where the token came from."""

    _kind = "IPFS API"
    _fix = "Run `ipfs daemon`, or set PROMUS_IPFS_API_URL to a node, like http://127.0.0.1:5001."

    def __init__(
        self, url: str, token: str = "", variable: str | None = "PROMUS_IPFS_API_TOKEN"
    ) -> None:
        super().__init__(url, "/api/v0", token, variable)

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        form = aiohttp.FormData()
        for block in blocks.values():
            form.add_field("file", BytesIO(block), filename="block")
        options = {"cid-codec": "raw", "mhtype": "sha2-256", "pin": "true"}
        body = await self._command("block/put", options, form=form)
        # A failure halfway still has status 200, so count what the node says that it kept.
        if {reply.key for reply in _replies(body)} != set(map(cid_of, blocks)):
            raise self._failure("did not keep every block", "Check the node's log and free space.")

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        async def get_one(digest: bytes) -> bytes | None:
            options = {"arg": cid_of(digest), "timeout": _SEARCH_TIME}
            return await self._command("block/get", options, unless=_NOT_FOUND)

        return _found(await for_each(digests, get_one))

    async def held(self, digests: Collection[bytes]) -> set[bytes]:
        """The pinned ones. A block that was only read is gone at the next garbage collection."""

        async def look_up(digest: bytes) -> bytes | None:
            options = {"arg": cid_of(digest), "type": "recursive", "offline": "true"}
            return await self._command("pin/ls", options, unless=_NOT_PINNED)

        return set(_found(await for_each(digests, look_up)))

    async def remove(self, digests: Collection[bytes]) -> None:
        async def remove_one(digest: bytes) -> None:
            options = {"arg": cid_of(digest), "offline": "true"}
            await self._command("pin/rm", options, unless=_NOT_PINNED)
            await self._command("block/rm", options | {"force": "true"})

        await for_each(digests, remove_one)

    async def addresses(self) -> list[str]:
        """Where other nodes can reach this one."""
        replies = _replies(await self._command("id", {}))
        return [address for reply in replies for address in reply.addresses or ()]

    async def connect(self, address: str) -> None:
        await self._command("swarm/connect", {"arg": address, "timeout": "2s"})

    async def _command(
        self,
        command: str,
        options: dict[str, str],
        *,
        form: aiohttp.FormData | None = None,
        unless: tuple[str, ...] = (),
    ) -> bytes | None:
        """None for a failure whose message holds one of the phrases in `unless`."""
        status, body = await self._call("POST", command, params=options, data=form)
        if status == HTTPStatus.OK:
            return body
        messages = [reply.message for reply in _replies(body)]
        if any(words in message for message in messages for words in unless):
            return None
        raise self._refusal(status, messages)

    def _refusal(self, status: int, messages: list[str]) -> StorageError:
        reason = "".join(f": {message[:200]!r}" for message in messages[:1])
        return self._failure(f"answered {status}{reason}")


class KuboReplica(KuboStore):
    _fix = "Start that node, or correct its url under storage.replicas."


class GatewayStore(HttpService):
    _kind = "IPFS gateway"
    _fix = "Name a working gateway, like http://127.0.0.1:8080/ipfs."
    read_only = True

    def __init__(self, url: str) -> None:
        super().__init__(url, "/ipfs")

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        raise self._failure("cannot store blocks", "Set PROMUS_IPFS_API_URL to a Kubo node.")

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        return _found(await for_each(digests, self._get))

    async def _get(self, digest: bytes) -> bytes | None:
        headers = {"Accept": "application/vnd.ipld.raw"}
        async with self._request(
            "GET", cid_of(digest), params={"format": "raw"}, headers=headers
        ) as response:
            if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GATEWAY_TIMEOUT):
                return None
            if response.status != HTTPStatus.OK:
                raise self._failure(f"answered {response.status}")
            return await read_block(response)


def _found(answers: dict[bytes, bytes | None]) -> dict[bytes, bytes]:
    return {digest: answer for digest, answer in answers.items() if answer is not None}


def _replies(body: bytes | None) -> list[_Reply]:
    try:
        return msgspec.json.Decoder(_Reply).decode_lines(body or b"")
    except ValueError:
        return []  # not Kubo's answer, but a proxy's or another server's
