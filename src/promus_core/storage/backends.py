"""Chooses and opens the built-in block stores. The environment wins over `config.toml`."""

import importlib
import os
from types import ModuleType

from promus_core.config import Config
from promus_core.home import devnet_folder
from promus_core.storage.blocks import BlockStore, CheckedStore
from promus_core.storage.local import LocalStore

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
        stores.insert(0, _ipfs().KuboStore(api_url or _DEFAULT_API_URL, token))
    return CheckedStore(*stores)


def open_gateway(url: str) -> BlockStore:
    """A read-only store over any IPFS gateway that serves raw blocks."""
    store: BlockStore = _ipfs().GatewayStore(url)
    return store


def _ipfs() -> ModuleType:
    # Loaded by name, so that aiohttp costs nothing until a store is opened.
    return importlib.import_module("promus_core.storage.ipfs")


def _on_devnet(config: Config) -> bool:
    return config.network in (None, "devnet")


def _setting(variable: str, configured: str | None = None) -> str:
    return os.environ.get(variable, "").strip() or (configured or "").strip()
