"""Snapshots that open under the agent's keys, but that Promus would never write."""

import msgspec
import pytest

from promus_core.crypto import BlockCipher, new_key
from promus_core.errors import StorageError
from promus_core.snapshot import Vault
from promus_core.storage import digest_of


@pytest.fixture
def put(vaults):
    async def put(role, value, vault=vaults["agent"]):
        payload = value if isinstance(value, bytes) else msgspec.msgpack.encode(value)
        digest, block = vault.seal(role, payload)
        await vault.store.put({digest: block})
        return digest

    return put


@pytest.fixture
async def entry(put):
    pack = await put("pack", b"text")
    return lambda path, size=4, length=4, content=b"text": [
        *(path, size, False, 0, digest_of(content)),
        [[pack, 0, length]],
    ]


@pytest.fixture
def refused(put, heads, first):
    async def refused(why, entries=None, *, head=None):
        leaf = await put("leaf", entries)
        heads["agent"] = head or await put("root", {"height": 0, "children": [["", leaf]]})
        first.write({"agent/mine.md": b"mine"})
        with pytest.raises(StorageError, match=why) as error:
            await first.pull()
        assert str(error.value).isprintable()
        assert first.files() == {"agent/mine.md": b"mine"}

    return refused


@pytest.mark.parametrize(
    "path",
    [
        "memory/../../keys.json",
        "memory/..",
        "/etc/passwd",
        "memory//etc/passwd",
        "memory/./a",
        "memory/",
        "memory",
        "activity/host/00000001.jsonl",
        "memory/a/.GIT/hooks/pre-commit",
        "memory/a\0b",
        "memory/\x1b[2J",
        "memory/" + "é" * 128,
        "memory" + "/a" * 400,
    ],
    ids=lambda path: ascii(path[:30]),
)
async def test_a_path_that_leaves_its_folder(refused, entry, path):
    await refused("leaves its folder", [entry(path)])


@pytest.mark.parametrize(
    "names", [("A.md", "a.md"), ("e\u0301.md", "\u00e9.md"), ("a", "a/b"), ("A/b/c", "a")]
)
async def test_paths_that_collide(refused, entry, names):
    await refused("collides", [entry(f"memory/{name}") for name in names])


async def test_entries_that_lie(refused, entry):
    await refused("out of order", [entry("memory/a"), entry("memory/a")])
    await refused("stated size", [entry("memory/a", size=1)])
    await refused("does not match", [entry("memory/a"), entry("memory/b", content=b"else")])
    await refused("does not decode", [["memory/a"]])
    await refused("is empty", [])


async def test_snapshots_that_inflate(refused, entry, put):
    await refused("inflates past", bytes(50_000_000))
    await refused("does not decode", [entry("memory/a", 2**40, 2**40)])
    await refused("more than", [entry(f"memory/{n:02}", 2**27, 2**27) for n in range(33)])
    branch = await put("branch", [["", bytes(32)]] * 1000)
    await refused("twice", head=await put("root", {"height": 1, "children": [["", branch]]}))


async def test_blocks_of_another_role_slot_or_key(refused, put, keys, vaults):
    root = {"height": 0, "children": []}
    store = vaults["agent"].store
    await refused("authentication", head=await put("leaf", root))
    as_user = Vault("user", BlockCipher("user", keys["agent"]), store)
    await refused("authentication", head=await put("root", root, as_user))
    stranger = Vault("agent", BlockCipher("agent", new_key()), store)
    await refused("that this host lacks", head=await put("root", root, stranger))
