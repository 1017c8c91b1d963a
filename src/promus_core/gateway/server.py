"""The gateway's life: one to an agent, on a private socket, until it is told to stop."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from promus_core.config import Config
from promus_core.files import make_private_folder, write_atomically
from promus_core.gateway.client import GatewayError
from promus_core.gateway.host import Host
from promus_core.gateway.places import Address, GatewayFolder
from promus_core.gateway.routes import Routes
from promus_core.gateway.turns import Turns
from promus_core.locks import Locks

logger = logging.getLogger(__name__)

_LOCK_SECONDS = 0.2  # enough to outlast someone who only looks at the lock


async def run_gateway(
    config: Config,
    *,
    address: Address | None = None,
    reload: Callable[[], Config] | None = None,
    stop_on: Iterable[signal.Signals] = (),
    **options: Any,
) -> None:
    """Serve the agent until `stop_gateway` or one of the signals, then drain, sync and return.

    Args:
        address: Where paired machines connect. Without it, there is only the Unix socket.
        reload: Gives the settings after `config.toml`, the keys or the home's `.env` changed.
        options: Passed to `Runtime`.
    """
    from_file = partial(Config.load, config.name, home=config.home)
    host = Host(config, reload or ((lambda: config) if config.embedded else from_file), options)
    folder, turns, loop = GatewayFolder(config), Turns(host), asyncio.get_running_loop()
    async with AsyncExitStack() as exits:
        await _take_lock(exits, config, folder)
        record = {"pid": os.getpid(), "address": address}
        write_atomically(folder.record, msgspec.json.encode(record))
        for number in stop_on:
            loop.add_signal_handler(number, host.stop)
            exits.callback(loop.remove_signal_handler, number)
        if address:
            runner = await _open(exits, Routes(host, turns, local=False))
            await _listen(runner, address)
        runner = await _open(exits, Routes(host, turns, local=True))
        exits.callback(folder.socket.unlink, missing_ok=True)
        await web.SockSite(runner, _bind(folder)).start()
        exits.push_async_callback(turns.aclose)
        exits.callback(host.stop)
        await host.run()
    logger.info("Stopped")


async def _take_lock(exits: AsyncExitStack, config: Config, folder: GatewayFolder) -> None:
    config.folder.claim()
    try:
        async with asyncio.timeout(_LOCK_SECONDS):
            await exits.enter_async_context(Locks(folder.lock.parent).hold(folder.lock.name))
    except TimeoutError:
        raise GatewayError(
            f"The gateway of {config.name} is already running. See `promus gateway status`."
        ) from None


async def _open(exits: AsyncExitStack, routes: Routes) -> web.AppRunner:
    runner = web.AppRunner(routes.application(), access_log=None, shutdown_timeout=2)
    await runner.setup()
    exits.push_async_callback(runner.cleanup)
    return runner


async def _listen(runner: web.AppRunner, address: Address) -> None:
    try:
        await web.TCPSite(runner, address.host, address.port).start()
    except OSError as error:
        raise GatewayError(
            f"Cannot listen on {address.host}:{address.port}: {error.strerror}. Choose another."
        ) from error
    logger.info("Listening for paired machines on %s:%d", address.host, address.port)


def _bind(folder: GatewayFolder) -> socket.socket:
    make_private_folder(folder.root)
    folder.socket.unlink(missing_ok=True)  # which a killed gateway left
    listening = socket.socket(socket.AF_UNIX)
    try:
        with folder.short_socket_path() as path:
            listening.bind(path)
        folder.socket.chmod(0o600)  # before anyone can connect, which needs `listen`
    except OSError:
        listening.close()
        raise
    return listening
