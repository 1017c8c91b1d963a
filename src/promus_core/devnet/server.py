"""The devnet over HTTP, for tools such as `cast`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web
from yarl import URL

from promus_core.devnet.embedded import Devnet
from promus_core.errors import ConfigError, PromusError


@asynccontextmanager
async def serve(devnet: Devnet, host: str = "127.0.0.1", port: int = 8545) -> AsyncIterator[str]:
    """Answer JSON-RPC while the context is open, and yield the URL. Port 0 takes a free one."""

    async def handle(request: web.Request) -> web.Response:
        # Browsers send Origin with every POST, so this also stops DNS rebinding.
        if "Origin" in request.headers:
            raise web.HTTPForbidden(text="Web pages may not use the devnet.")
        reply: object
        try:
            body = msgspec.json.decode(await request.read())
        except (ValueError, RecursionError):
            reply = _failure(None, -32700, "parse error")
        else:
            if isinstance(body, list) and body:
                reply = [await _answer(devnet, call) for call in body]
            else:
                reply = await _answer(devnet, body)
        return web.Response(body=msgspec.json.encode(reply), content_type="application/json")

    await devnet.request("eth_blockNumber", ())  # a folder that cannot be used fails here
    application = web.Application()
    application.router.add_post("/", handle)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, OverflowError) as error:
            number = getattr(error, "errno", None) or 0
            reason = os.strerror(number) if number > 0 else "no such address"
            raise ConfigError(
                f"Cannot listen on {host}:{port}: {reason}. Choose another host or port."
            ) from error
        yield str(URL.build(scheme="http", host=host, port=runner.addresses[0][1]))
    finally:
        await runner.cleanup()


async def _answer(devnet: Devnet, call: Any) -> dict[str, Any]:
    if not (isinstance(call, dict) and isinstance(call.get("method"), str)):
        return _failure(None, -32600, "invalid request")
    try:
        reply = await devnet.request(call["method"], call.get("params") or ())
    except PromusError as error:
        return _failure(call.get("id"), -32603, str(error))
    return {"jsonrpc": "2.0", "id": call.get("id"), **reply}


def _failure(call_id: object, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": call_id, "error": {"code": code, "message": message}}
