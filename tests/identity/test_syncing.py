import asyncio
import shutil
from contextlib import closing

import pytest

from promus_core.chain import Unreachable
from promus_core.clock import Clock
from promus_core.crypto import BlockCipher, new_key
from promus_core.errors import IdentityError, StorageError
from promus_core.identity import SyncResult, syncing
from promus_core.notices import Notices
from promus_core.snapshot import Vault
from promus_core.state import State
from promus_core.storage import LocalStore
from promus_core.wallet import Wallet
from support.programs import free_port


async def test_two_syncs_at_once_send_one_transaction(first):
    first.write({"user/new.md": "new"})
    results = await asyncio.gather(first.sync(), first.sync())
    assert sorted(result.changed for result in results) == [0, 1]
    assert (await first.record())["version"] == 2


async def test_a_host_that_loses_the_race_merges_and_tries_again(first, second, monkeypatch):
    first.write({"user/first.md": "first"})
    second.write({"user/second.md": "second"})
    housekeep = Wallet.housekeep

    async def let_the_other_host_in_first(*arguments):
        monkeypatch.setattr(Wallet, "housekeep", housekeep)
        await second.sync()
        return await housekeep(*arguments)

    monkeypatch.setattr(Wallet, "housekeep", let_the_other_host_in_first)
    result = await first.sync()
    assert (result.changed, result.pulled, result.conflicts) == (1, 1, ())
    await second.sync()
    assert first.files() == second.files()
    assert len(first.files()) == 4


async def test_a_note_saved_during_a_sync_waits_for_the_next(first, monkeypatch):
    first.write({"user/prefs.md": "one"})
    housekeep = Wallet.housekeep

    async def save_meanwhile(*arguments):
        first.write({"user/prefs.md": "two"})
        return await housekeep(*arguments)

    monkeypatch.setattr(Wallet, "housekeep", save_meanwhile)
    await first.sync()
    assert first.unsynced() == 1


async def test_discarding_takes_the_published_state_and_sends_nothing(first):
    published = first.files()
    first.write({"user/prefs.md": "changed", "user/new.md": "new"})
    assert (await first.sync(discard_local=True)).tx is None
    assert first.files() == published


async def test_a_lost_partition_is_fetched_and_not_published(first):
    published = first.files()
    shutil.rmtree(first.memory)
    assert await first.sync() == SyncResult(0, 0, None, pulled=2)
    assert first.files() == published


async def test_a_chain_that_went_back_costs_no_local_data(
    first, second, blocks, tmp_path, monkeypatch
):
    monkeypatch.setattr(syncing, "_LAG_PAUSES", (0,))
    shutil.copytree(blocks.parent, tmp_path / "earlier")
    first.write({"user/only-here.md": "synced to a block that was dropped"})
    await first.sync()
    monkeypatch.setenv("PROMUS_DEVNET", str(tmp_path / "earlier"))
    with pytest.raises(IdentityError, match="serves version 1 of the agent, older than the 2"):
        await first.sync(discard_local=True)

    for text in ("one", "two"):
        second.write({"user/elsewhere.md": text})
        await second.sync()
    await first.sync()
    await second.sync()
    assert {"user/only-here.md", "user/elsewhere.md"} <= second.files().keys()


async def test_a_head_that_cannot_be_decrypted_costs_no_local_data(first, blocks):
    head, block = Vault("user", BlockCipher("user", new_key()), None).seal("root", b"")
    await LocalStore(blocks).put({head: block})
    record = await first.record()
    heads = record["agentHead"], record["userHead"]
    await first.as_owner("advanceHeads", 1, *heads, heads[0], head)
    first.write({"user/new.md": "new"})
    before = first.files()
    with pytest.raises(StorageError, match="Cannot decrypt the user slot"):
        await first.sync(discard_local=True)
    assert (first.files(), first.unsynced()) == (before, 1)


async def test_a_file_that_cannot_be_synced_is_named_and_holds_nothing_back(first, second):
    first.write({"user/a\nb.md": "odd", "user/fine.md": "fine"})
    for _ in range(2):
        with pytest.raises(IdentityError, match=r"synced except 1 .*'user/a\\nb\.md'"):
            await first.sync()
    assert (await first.record())["version"] == 2
    await second.sync()
    assert "user/fine.md" in second.files()


async def test_a_host_knows_when_another_has_published(first, second):
    async with syncing.open_syncer(second.config, second.open_store) as syncer:
        assert not await syncer.is_behind()
        first.write({"user/new.md": "new"})
        await first.sync()
        assert await syncer.is_behind()
        await syncer.sync()
        assert not await syncer.is_behind()


async def test_a_conflict_is_told_even_if_the_sync_then_fails(first, second, monkeypatch):
    first.write({"user/prefs.md": "first"})
    second.write({"user/prefs.md": "second"})
    await first.sync()

    async def go_down(*_arguments):
        raise Unreachable("The network is down.")

    monkeypatch.setattr(Wallet, "housekeep", go_down)
    with pytest.raises(Unreachable):
        await second.sync()
    with closing(State(second.config.folder.state_file)) as state:
        [notice] = Notices(state, Clock()).open()
    assert "Two hosts changed user/prefs.md" in notice.message


async def test_an_emptied_store_gets_everything_though_nothing_changed(first, new_host, blocks):
    shutil.rmtree(blocks)
    assert (await first.sync()).tx
    assert (await first.sync()).tx is None
    host = new_host()
    await host.restore(first.ref)
    assert host.files() == first.files()


async def test_with_the_store_down_only_a_change_fails_and_it_catches_up(first, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PROMUS_STORAGE_BACKEND", "ipfs")
        patch.setenv("PROMUS_IPFS_API_URL", f"http://127.0.0.1:{free_port()}")
        assert await first.sync() == SyncResult(0, 0, None)
        first.write({"user/new.md": "new"})
        with pytest.raises(StorageError, match="cannot be reached"):
            await first.sync()
        assert (first.unsynced(), (await first.record())["version"]) == (1, 1)
    assert (await first.sync()).changed == 1
