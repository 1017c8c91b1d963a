"""Chooses and opens the built-in block stores. The environment wins over `config.toml`."""

import importlib
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from types import ModuleType

from promus_core.config import Config
from promus_core.config.identity import Replica
from promus_core.home import devnet_folder
from promus_core.redaction import declare_secret
from promus_core.storage.blocks import BlockStore, CheckedStore
from promus_core.storage.local import LocalStore
from promus_core.storage.places import place_of
from promus_core.storage.targets import StoreTarget, Target

_DEFAULT_API_URL = "http://127.0.0.1:5001"


def backend_name(config: Config) -> str:
    default = "local" if _on_devnet(config) else "ipfs"
    return _setting("PROMUS_STORAGE_BACKEND", config.storage.backend) or default


def open_local(config: Config) -> BlockStore:
    return LocalStore(
        (devnet_folder(config.home) if _on_devnet(config) else config.home) / "blocks"
    )


def open_ipfs(config: Config) -> BlockStore:
    """Kubo, with the gateway behind it for reads. A gateway alone gives a read-only store."""
    api_url = _setting("PROMUS_IPFS_API_URL", config.storage.ipfs_api_url)
    gateway_url = _setting("PROMUS_IPFS_GATEWAY", config.storage.ipfs_gateway)
    stores = [open_gateway(gateway_url)] if gateway_url else []
    if api_url or not stores:
        token = _setting("PROMUS_IPFS_API_TOKEN")
        stores.insert(0, _client("ipfs").KuboStore(api_url or _DEFAULT_API_URL, token))
    return CheckedStore(*stores)


def open_gateway(url: str) -> BlockStore:
    """A read-only store over any IPFS gateway that serves raw blocks."""
    store: BlockStore = _client("ipfs").GatewayStore(url)
    return store


def replicas_of(config: Config, own: BlockStore) -> list[Replica]:
    """One host's replica may be another's own store, which is then no second copy."""
    by_place = {place_of(replica.url): replica for replica in config.storage.replicas}
    by_place.pop(place_of(own.location), None)
    return list(by_place.values())


@asynccontextmanager
async def open_replicas(config: Config, own: BlockStore) -> AsyncIterator[dict[str, Target]]:
    """By their URLs. Nothing is asked of a replica until it is used."""
    async with AsyncExitStack() as stack:
        replicas = {each.url: _open_replica(each, own) for each in replicas_of(config, own)}
        for replica in replicas.values():
            stack.push_async_callback(replica.aclose)
        yield replicas


def _open_replica(replica: Replica, own: BlockStore) -> Target:
    token = ""
    if variable := replica.token_env:
        declare_secret(variable)
        token = _setting(variable)
    if replica.kind == "kubo":
        return StoreTarget(_client("ipfs").KuboReplica(replica.url, token, variable))
    reader = open_gateway(replica.gateway) if replica.gateway else None
    service: Target = _client("pinning").PinningService(replica.url, token, variable, own, reader)
    return service


def _client(name: str) -> ModuleType:
    # Loaded by name, so that aiohttp costs nothing until a store is opened.
    return importlib.import_module(f"promus_core.storage.{name}")


def _on_devnet(config: Config) -> bool:
    return config.network in (None, "devnet")


def _setting(variable: str, configured: str | None = None) -> str:
    return os.environ.get(variable, "").strip() or (configured or "").strip()
