"""What every block store must do."""

import os
import subprocess
import sys

import pytest

from promus_core.config import Config, StorageConfig
from promus_core.errors import LimitError, StorageError
from promus_core.storage import (
    MAX_BLOCK_BYTES,
    CheckedStore,
    LocalStore,
    backend_name,
    digest_of,
    open_ipfs,
    open_local,
)


def blocks_of(*contents):
    return {digest_of(content): content for content in contents}


@pytest.fixture(params=["local", "ipfs"])
async def backend(request, home):
    """A store, and the folder where it keeps its blocks."""
    if request.param == "local":
        store, folder = open_local(Config()), home
    else:
        kubo = request.getfixturevalue("kubo")
        store = open_ipfs(Config(storage=StorageConfig(ipfs_api_url=kubo.api_url)))
        folder = kubo.repo / "blocks"
    yield CheckedStore(store), folder
    await store.aclose()


async def test_blocks_come_back_in_batches(backend):
    store, _ = backend
    blocks = blocks_of(os.urandom(MAX_BLOCK_BYTES), *(os.urandom(n) for n in range(1, 70)))
    await store.put(blocks)
    await store.put(dict([next(iter(blocks.items()))]))
    await store.put({})
    assert await store.get(blocks) == blocks
    assert await store.get([]) == {}
    assert store.on_this_machine


async def test_a_missing_block_is_named(backend):
    store, _ = backend
    present, absent = blocks_of(os.urandom(9)), os.urandom(32)
    await store.put(present)
    with pytest.raises(StorageError, match=f"{absent.hex()} is not in"):
        await store.get([*present, absent])
    assert await store.find([*present, absent]) == present


@pytest.mark.parametrize("damage", [b"", b"other bytes", bytes(3 * MAX_BLOCK_BYTES)], ids=len)
async def test_a_corrupt_block_is_refused_or_read_from_a_fallback(backend, damage, tmp_path):
    store, folder = backend
    content = os.urandom(77)
    blocks = blocks_of(content)
    await store.put(blocks)
    files = (file for file in folder.rglob("*") if file.is_file() and file.stat().st_size == 77)
    next(file for file in files if file.read_bytes() == content).write_bytes(damage)
    with pytest.raises(StorageError, match="is corrupt in"):
        await store.get(blocks)

    spare = LocalStore(tmp_path / "spare")
    await spare.put(blocks)
    assert await CheckedStore(store, spare).get(blocks) == blocks


async def test_an_oversized_block_goes_neither_in_nor_out(backend, tmp_path):
    store, _ = backend
    oversized = blocks_of(bytes(MAX_BLOCK_BYTES + 1))
    with pytest.raises(LimitError, match="1 MiB"):
        await store.put(oversized)
    unchecked = LocalStore(tmp_path / "unchecked")
    await unchecked.put(oversized)
    with pytest.raises(StorageError, match="corrupt"):
        await CheckedStore(unchecked).get(oversized)


async def test_an_unusable_folder_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Cannot use the block store"):
        await LocalStore(tmp_path / "file").put(blocks_of(b"x"))


def test_defaults_follow_the_network_and_the_environment_wins(home, tmp_path, monkeypatch):
    devnet, public = Config(network="devnet"), Config(network="arbitrum-sepolia")
    assert (backend_name(devnet), backend_name(public)) == ("local", "ipfs")
    assert open_local(devnet).location == str(home / "devnet" / "blocks")
    assert open_local(public).location == str(home / "blocks")

    monkeypatch.setenv("PROMUS_DEVNET", str(tmp_path / "shared"))
    assert open_local(devnet).location == str(tmp_path / "shared" / "blocks")
    configured = devnet.replace(storage=StorageConfig(backend="s3"))
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "")
    assert backend_name(configured) == "s3"
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "ipfs")
    assert backend_name(configured) == "ipfs"


def test_storage_and_snapshot_load_no_heavy_library():
    code = "import sys, promus_core.storage, promus_core.snapshot; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert b"promus_core.snapshot" in loaded
    assert not {b"aiohttp", b"web3", b"multiformats", b"ecies", b"Crypto"} & set(loaded.split())
