"""The devnet as an endpoint inside this process."""

import asyncio
import importlib
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from promus_core.chain import DEVNET, Chain, HttpEndpoint, find_network, parse_address
from promus_core.config import Config
from promus_core.devnet.folder import DevnetFolder
from promus_core.errors import ConfigError, StorageError
from promus_core.home import devnet_folder

if TYPE_CHECKING:
    from promus_core.devnet.node import Node

T = TypeVar("T")

_LONGEST_ADVANCE = 100 * 365 * 86_400


class Devnet:
    """The chain in one folder, created on first use. Any number of processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = DevnetFolder(folder)
        self.label = f"The devnet in {folder}"
        # The EVM, and waiting for another process's block, stay off the event loop.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="promus-devnet")
        self._node: Node | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            await self._run(self._close_node)
            self._thread.shutdown()

    async def request(self, method: str, params: Sequence[Any]) -> dict[str, Any]:
        return await self._run(lambda: self._open_node().answer(method, params))

    async def fund(self, address: str, wei: int) -> None:
        if not 0 < wei < 2**128:
            raise ConfigError(f"Cannot add {wei} wei. Give an amount above zero and below 2^128.")
        await Chain(DEVNET, self).request("anvil_addBalance", parse_address(address), hex(wei))

    async def advance(self, seconds: int) -> int:
        """Move the chain's clock forward for good, and return the new block's time."""
        if not 0 <= seconds <= _LONGEST_ADVANCE:
            raise ConfigError(f"Cannot advance {seconds} seconds. Give from 0 up to 100 years.")
        return await self._run(lambda: self._open_node().miner.advance(seconds))

    async def reset(self) -> None:
        """Forget every transaction and stored block. Processes that have it open start anew."""
        await self._run(self._close_node)
        await self._run(self.folder.erase)

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (StorageError, sqlite3.DatabaseError) as error:
            # SQLite's subclasses are for other troubles, such as a full disk.
            if type(cause := error.__cause__ or error) is not sqlite3.DatabaseError:
                raise
            raise StorageError(
                f"{self.folder.chain_file} is damaged: {cause}. Run `promus devnet reset`."
            ) from error

    def _open_node(self) -> "Node":
        if self._node and self._node.was_erased():
            self._close_node()
        if not self._node:
            module = importlib.import_module("promus_core.devnet.node")
            with self.folder.claimed():
                self._node = module.Node(self.folder.chain_file)
        assert self._node
        return self._node

    def _close_node(self) -> None:
        if self._node:
            self._node.close()
            self._node = None


def open_chain(config: Config, network: str | int | None = None) -> Chain:
    """The network with this name or chain id, else the config's. Close it with `async with`."""
    found = find_network(config, network)
    if found.rpc_url:
        return Chain(found, HttpEndpoint(found.rpc_url))
    if found.name == DEVNET.name:
        return Chain(found, Devnet(devnet_folder(config.home)))
    raise ConfigError(
        f"The network {found.name} has no endpoint. Set PROMUS_RPC_URL, or its rpc_url."
    )
