"""Lets web3.py, and the libraries built on it, use a `Chain`."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from web3.providers.async_base import AsyncJSONBaseProvider
from web3.types import RPCEndpoint, RPCResponse

from promus_core.chain.errors import RpcError


class Provider(AsyncJSONBaseProvider):
    global_ccip_read_enabled = False  # or any contract could make this host fetch any URL

    def __init__(self, request: Callable[..., Awaitable[Any]]) -> None:
        super().__init__()
        self._request = request

    async def make_request(self, method: RPCEndpoint, params: Any) -> RPCResponse:
        request = msgspec.json.decode(self.encode_rpc_request(method, params))
        reply: Any = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            reply["result"] = await self._request(method, *request["params"])
        except RpcError as error:
            reply["error"] = {"code": error.code, "message": error.reason, "data": error.data}
        response: RPCResponse = reply
        return response
