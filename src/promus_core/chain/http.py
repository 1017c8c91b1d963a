"""JSON-RPC over HTTP."""

import re
from collections.abc import Sequence
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from promus_core.chain.errors import RateLimited, Unreachable
from promus_core.chain.networks import RPC_VARIABLE
from promus_core.errors import ChainError, ConfigError
from promus_core.redaction import HIDDEN

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POSSIBLE_KEY = re.compile(r"[\w-]{8,}")


class HttpEndpoint:
    """One kept-alive connection pool, where web3's own provider connects anew for each request.

    Errors name the host alone, and carry no cause: the rest of a URL often holds a key.
    """

    def __init__(self, url: str, *, timeout: float = 15, variable: str = RPC_VARIABLE) -> None:
        self._url = _parse(url.strip(), variable)
        self._variable = variable
        self._fix = f"Check that it is up, or set {variable} to another endpoint."
        self._timeout = timeout
        self._session: aiohttp.ClientSession | None = None
        private = f"{self._url.user or ''} {self._url.password or ''} {self._url.path_qs}"
        self._keys: list[str] = _POSSIBLE_KEY.findall(private)
        self.label = f"The RPC endpoint at {self._url.host_port_subcomponent}"

    async def request(self, method: str, params: Sequence[Any]) -> dict[str, Any]:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        status, body = await self._post(msgspec.json.encode(request))
        if status == 429:
            raise RateLimited(f"{self.label} is limiting requests. Wait, or set {self._variable}.")
        if status in (401, 403):
            raise ChainError(f"{self.label} refused access (HTTP {status}). Check its URL and key.")
        try:
            reply = msgspec.json.decode(body, type=dict[str, Any])
        except ValueError:
            reply = {}
        if isinstance(error := reply.get("error"), dict) and status < 500:
            return {"error": error | {"message": self._hide_keys(str(error.get("message")))}}
        if status != 200 or "result" not in reply:
            raise Unreachable(f"{self.label} gave no JSON-RPC answer (HTTP {status}). {self._fix}")
        return reply

    async def chain_id(self) -> int:
        """For a caller that takes whichever chain the endpoint serves."""
        try:
            return int((await self.request("eth_chainId", ()))["result"], 16)
        except (KeyError, TypeError, ValueError):
            raise Unreachable(f"{self.label} does not say which chain it is. {self._fix}") from None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, body: bytes) -> tuple[int, bytes]:
        self._session = self._session or aiohttp.ClientSession(
            headers={"Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(total=self._timeout),
            trust_env=self._url.host not in _LOOPBACK,
        )
        try:
            async with self._session.post(self._url, data=body, allow_redirects=False) as response:
                return response.status, await response.read()
        except TimeoutError:
            problem = f"did not answer within {self._timeout:g} s"
        except aiohttp.ClientSSLError:
            problem = "failed its TLS check"
        except aiohttp.ClientConnectorError:
            problem = "cannot be reached"
        except aiohttp.ClientError:
            problem = "broke off its answer"
        raise Unreachable(f"{self.label} {problem}. {self._fix}")

    def _hide_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, HIDDEN)
        return text


def _parse(text: str, variable: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError(
            "The RPC endpoint is not an http:// or https:// URL. "
            f"Correct {variable}, or the network's table in config.toml."
        )
    return url
