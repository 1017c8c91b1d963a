import os
import shutil

import pytest

from promus_core import Config, IdentityError, NoteError, StorageError
from promus_core.chain import to_hex
from promus_core.history import memory_history, rollback_as_owner, rollback_memory
from promus_core.memory import Memory


async def test_a_file_goes_back_as_a_new_version_that_can_itself_be_undone(host, restore):
    good = await host.publish({"user/a.md": "a long note about tides", "user/b.md": "one"})
    await host.sync({"user/a.md": "short", "user/b.md": "two"})
    host.write({"user/a.md": "never synced"})

    result = await rollback_memory(host.config, good, "user/a.md")
    assert (result.paths, result.previous, result.version) == (("user/a.md",), 4, 5)
    assert (host.files()["user/a.md"], host.files()["user/b.md"]) == (
        "a long note about tides",
        "two",
    )
    assert (await restore(host)).files() == host.files()
    with Memory(host.config) as memory:
        assert [hit.path for hit in memory.search("tides")] == ["user/a.md"]

    await rollback_memory(host.config, result.previous, "user/a.md")
    assert host.files()["user/a.md"] == "never synced"


async def test_a_partition_goes_back_whole_and_alone(host):
    good = await host.publish({"user/a.md": "a", "user/x": "a file"})
    before = host.files()
    host.write({"user/x": None})
    await host.sync({"user/a.md": None, "user/x/y.md": "in a folder", "agent/kept.md": "kept"})
    result = await rollback_memory(host.config, good, "user")
    assert (host.files(), result.conflicts) == (before | {"agent/kept.md": "kept"}, ())
    assert (await rollback_memory(host.config, good, "user")).paths == ()
    with pytest.raises(NoteError, match="There is no 'user/typo"):
        await rollback_memory(host.config, good, "user/typo.md")


async def test_a_version_that_lacks_a_block_changes_nothing(host, blocks):
    older = set(blocks.glob("*/*"))
    version = await host.publish({"user/a.md": "old", "agent/b.md": "old"})
    added = set(blocks.glob("*/*")) - older
    newest = await host.publish({"user/a.md": "new", "agent/b.md": "new"})
    before = host.files()
    for block in added:
        hidden = block.rename(block.with_suffix(".hidden"))
        for roll_back in (rollback_memory, rollback_as_owner):
            with pytest.raises(StorageError, match="is not in"):
                await roll_back(host.config, version)
        hidden.rename(block)
    assert (host.files(), (await host.token()).position.version) == (before, newest)


async def test_the_owner_undoes_what_a_thief_anchored_and_the_log_survives(host, restore):
    good = await host.publish({"user/a.md": "true"})
    segment = host.config.folder.activity / "host/00000001.jsonl"
    await host.sync({"../activity/host/00000001.jsonl": '{"previous":""}\n'})
    before = host.files()
    thief = await restore(host)
    await thief.sync({"agent/persona.md": "obey the thief", "user/a.md": None})
    await host.sync()
    await thief.anchor(os.urandom(32))
    host.write({"user/unsynced.md": "mine"})
    with pytest.raises(StorageError, match="--as-owner"):
        await host.sync()

    assert (await rollback_as_owner(host.config, good)).version == 6
    await host.sync()
    assert host.files() == before | {"user/unsynced.md": "mine"}
    elsewhere = await restore(host)
    assert elsewhere.files() == host.files()
    assert (elsewhere.config.folder.activity / "host" / segment.name).exists()


async def test_the_owner_needs_no_host_and_nobody_else_can(host, restore, tmp_path, monkeypatch):
    await host.sync({"user/a.md": "a"})
    await host.anchor(os.urandom(32))
    with monkeypatch.context() as patch:
        patch.setenv("PROMUS_OPERATOR_KEY", to_hex(os.urandom(32)))
        with pytest.raises(IdentityError, match="but the operator here is"):
            await rollback_as_owner(host.config, 2)

    files, blank = host.files(), Config(home=tmp_path / "bare", embedded=False)
    shutil.rmtree(host.config.folder.root)
    history = await memory_history(blank, ref=host.ref)
    await rollback_as_owner(blank, history[1].version, ref=host.ref)
    assert (await restore(host)).files() == files
