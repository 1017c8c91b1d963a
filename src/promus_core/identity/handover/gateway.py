"""The gateway that an offer names. The other party chose it, so it must be on the internet."""

import asyncio
import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from yarl import URL

from promus_core.config import Config
from promus_core.crypto import cid_of
from promus_core.errors import ConfigError, StorageError
from promus_core.redaction import redact
from promus_core.safe_http import HttpError, SafeHttp, parse_url
from promus_core.storage import MAX_BLOCK_BYTES, open_gateway

_LONGEST_HINT = 256
_FIX = "Ask the seller for a gateway, and name it with --from URL."


def hint_for(config: Config, url: str | None) -> str:
    """`url`, or else the configured gateway if it is fit to publish, or else nothing."""
    if url is not None:
        return url and _publishable(url)
    configured = os.environ.get("PROMUS_IPFS_GATEWAY", "").strip() or config.storage.ipfs_gateway
    with suppress(ConfigError):
        if configured and not open_gateway(configured).on_this_machine:
            return _publishable(configured) if redact(configured) == configured else ""
    return ""


def _publishable(url: str) -> str:
    try:
        parsed = parse_url(url)
    except HttpError:
        raise ConfigError("The gateway is no http(s) URL. Give one like https://ipfs.io.") from None
    if parsed.user or parsed.password or parsed.query or len(str(parsed)) > _LONGEST_HINT:
        raise ConfigError(
            "The gateway's URL goes on the chain for all to see. Give one with no password or "
            f"query, of at most {_LONGEST_HINT} characters."
        )
    return str(parsed)


class HintedGateway:
    """A read-only block store. It borrows `http`, and gives up for good at its first failure."""

    on_this_machine = False

    def __init__(self, hint: str, http: SafeHttp) -> None:
        self.location = f"the offer's gateway {hint!r}"
        self._hint = hint
        self._http = http
        self._failure: HttpError | None = None

    async def get(self, digests: Collection[bytes]) -> dict[bytes, bytes]:
        blocks = await asyncio.gather(*map(self._get, digests))
        if self._failure:
            raise StorageError(f"Cannot read from {self.location}. {_FIX} ({self._failure})")
        return {digest: block for digest, block in zip(digests, blocks, strict=True) if block}

    async def put(self, blocks: Mapping[bytes, bytes]) -> None:
        raise StorageError(f"Cannot store blocks in {self.location}. Use a store of your own.")

    async def aclose(self) -> None:
        """It holds nothing."""

    async def _get(self, digest: bytes) -> bytes | None:
        if self._failure:
            return None
        try:
            response = await self._http.get(
                str(self._url(digest)),
                headers={"Accept": "application/vnd.ipld.raw"},
                max_bytes=MAX_BLOCK_BYTES,
            )
        except HttpError as error:
            self._failure = error
            return None
        return response.content if response.is_success else None

    def _url(self, digest: bytes) -> URL:
        base = parse_url(self._hint)
        path = f"{base.path.rstrip('/').removesuffix('/ipfs')}/ipfs/{cid_of(digest)}"
        return base.with_path(path).with_query(format="raw")
