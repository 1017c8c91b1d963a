import os

import msgspec
import pytest

from promus_core import ConfigError, StorageError
from promus_core.history import (
    memory_history,
    prune_memory,
    read_memory_at,
    rollback_as_owner,
    verify_agent,
)
from promus_core.identity.host_keys import require_keys
from promus_core.snapshot import Entry, Vault
from promus_core.snapshot.records import Child, Extent, Root
from promus_core.storage import LocalStore, Outage


def stored(blocks):
    return {bytes.fromhex(file.name) for file in blocks.glob("*/*")}


async def test_only_what_was_replaced_over_thirty_days_ago_goes(host, blocks, wait_days):
    await host.sync({"user/a.md": "first", "user/still.md": "shares a pack with the first"})
    await host.sync({"user/a.md": "second"})
    oldest = await host.publish({"user/a.md": "third"})
    await wait_days(29)
    assert (await prune_memory(host.config)).stores[0].removed == 0
    await wait_days(2)
    await host.sync({"user/a.md": "fourth"})
    before = stored(blocks)

    planned = await prune_memory(host.config, dry_run=True)
    assert stored(blocks) == before
    assert (await prune_memory(host.config, keep_days=60)).stores[0].removed == 0
    assert await prune_memory(host.config) == planned
    # The user slot's first three roots and leaves, and the pack of "second".
    assert (planned.oldest_version, planned.stores[0].removed) == (oldest, 7)
    assert len(before - stored(blocks)) == 7
    assert await read_memory_at(host.config, "user/a.md", oldest) == b"third"
    assert (await verify_agent(host.config, repair=False)).faults == []
    assert [each.version for each in await memory_history(host.config)] == [5, oldest]
    assert (await prune_memory(host.config)).stores[0].removed == 0
    for days in (29, -1, float("nan")):
        with pytest.raises(ConfigError, match="at least 30 days"):
            await prune_memory(host.config, keep_days=days)


async def test_a_thief_cannot_make_it_remove_another_agents_blocks(create, blocks, wait_days):
    neighbour = await create("neighbour")
    theirs = stored(blocks)
    host = await create()
    vault = Vault("user", require_keys(host.config).keys.cipher("user"), None)
    extents = tuple(Extent(digest, 0, 1) for digest in theirs)
    entry = Entry("memory/a.md", len(extents), False, 0, bytes(32), extents)
    leaf, leaf_block = vault.seal("leaf", msgspec.msgpack.encode([entry]))
    children = [Child("memory/a.md", digest) for digest in (leaf, *theirs)]
    root, root_block = vault.seal("root", msgspec.msgpack.encode(Root(0, children)))
    await LocalStore(blocks).put({leaf: leaf_block, root: root_block})
    await host.anchor(root)
    await host.anchor((await neighbour.token()).heads["user"])
    with pytest.raises(StorageError, match="Cannot decrypt"):
        await prune_memory(host.config)

    await rollback_as_owner(host.config, 1)
    await wait_days(31)
    assert (await prune_memory(host.config)).stores[0].removed == 2
    assert theirs <= stored(blocks)
    assert (await verify_agent(host.config, repair=False)).faults == []


async def test_the_last_good_version_outlasts_junk_of_any_age(host, wait_days):
    good = await host.publish({"user/a.md": "good"})
    await host.anchor(os.urandom(32))
    await wait_days(40)
    await rollback_as_owner(host.config, 1)
    assert (await prune_memory(host.config)).oldest_version == good
    assert await read_memory_at(host.config, "user/a.md", good) == b"good"


async def test_an_outage_removes_nothing_and_a_cut_off_prune_is_finished(
    host, blocks, wait_days, monkeypatch
):
    await host.sync({"user/a.md": "first"})
    await host.sync({"user/a.md": "second"})
    await wait_days(31)
    await host.sync({"user/a.md": "third"})
    hidden = (await host.token()).heads["user"]
    await host.sync({"user/a.md": "fourth"})
    before, get, remove = stored(blocks), LocalStore.get, LocalStore.remove
    planned = (await prune_memory(host.config, dry_run=True)).stores[0].removed

    async def fail_on_one(store, digests):
        if hidden in digests:
            raise StorageError("It is down.")
        return await get(store, digests)

    async def stop_after_the_roots(store, digests):
        await remove(store, digests[:2])
        raise StorageError("It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "get", fail_on_one)
        with pytest.raises(Outage):
            await prune_memory(host.config)
    assert stored(blocks) == before
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "remove", stop_after_the_roots)
        assert (await prune_memory(host.config)).stores[0].problem == "It is down."
    assert (await prune_memory(host.config)).stores[0].removed == planned - 2 > 0


async def test_a_store_that_cannot_remove_still_syncs_and_verifies(host, wait_days, monkeypatch):
    class PlainStore:
        def __init__(self, folder):
            inner = LocalStore(folder)
            self.put, self.get, self.aclose = inner.put, inner.get, inner.aclose
            self.location, self.on_this_machine = "a plugin's", False

    monkeypatch.setattr("promus_core.storage.backends.LocalStore", PlainStore)
    await host.sync({"user/a.md": "a"})
    await wait_days(31)
    assert "cannot remove" in (await prune_memory(host.config)).stores[0].problem
    assert (await verify_agent(host.config)).whole_copies == 1
