import os

import pytest

from promus_core import ChainError, ConfigError, NoteError
from promus_core.chain import Chain
from promus_core.history import FileChange, memory_history, read_memory_at


def summary(history):
    return {each.version: [(c.kind, c.path) for c in each.changes] for each in history}


async def test_each_version_lists_its_changes_and_the_logs_syncs_are_left_out(host):
    await host.sync({"user/a.md": "tea\nmilk\n", "user/ab.md": "b"})
    await host.sync({"../activity/host/00000001.jsonl": '{"previous":""}\n'})
    await host.sync({"user/a.md": "coffee\nmilk\n", "user/ab.md": None, "agent/x/y.md": "y"})

    assert summary(await memory_history(host.config)) == {
        4: [("added", "agent/x/y.md"), ("changed", "user/a.md"), ("deleted", "user/ab.md")],
        2: [("added", "user/a.md"), ("added", "user/ab.md")],
        1: [("added", "agent/persona.md")],
    }
    assert summary(await memory_history(host.config, "agent/x/")) == {
        4: [("added", "agent/x/y.md")]
    }
    assert await memory_history(host.config, "user/a") == []
    assert list(summary(await memory_history(host.config, before=4, limit=1))) == [2]

    newest, _ = await memory_history(host.config, "./User/A.md", diffs=True)
    diff = "--- user/a.md\n+++ user/a.md\n@@ -1,2 +1,2 @@\n-tea\n+coffee\n milk\n"
    assert newest.changes == (FileChange("user/a.md", "changed", diff),)
    assert await read_memory_at(host.config, "user/a.md", 3) == b"tea\nmilk\n"
    with pytest.raises(NoteError, match="Version 4 has no file"):
        await read_memory_at(host.config, "user/ab.md", 4)


async def test_junk_is_listed_as_such_and_hides_nothing_behind_it(host):
    await host.sync({"user/a.md": "a"})
    for _ in range(9):
        await host.anchor(os.urandom(32))
    history = await memory_history(host.config)
    assert [bool(each.problem) for each in history] == [True] * 9 + [False] * 2
    assert summary(history)[2] == [("added", "user/a.md")]


async def test_large_and_binary_files_are_listed_without_a_diff(host):
    (host.config.folder.memory / "user/photo.png").write_bytes(b"\xff\xfe")
    await host.sync({"user/long.md": "x\n" * 5000, "user/wide.md": "x" * 300_000})
    [newest] = await memory_history(host.config, diffs=True, limit=1)
    assert [change.diff for change in newest.changes] == [None] * 3


async def test_bad_arguments_and_a_node_without_old_logs_are_named(host, monkeypatch):
    for path in ("", "notes.md", "user/../keys.json", "activity"):
        with pytest.raises(ConfigError, match="is not in memory"):
            await memory_history(host.config, path)
    for version in (0, -1, 2):
        with pytest.raises(ConfigError, match="the newest is 1"):
            await read_memory_at(host.config, "user/a.md", version)

    async def no_logs(*_arguments):
        return []

    monkeypatch.setattr(Chain, "logs", no_logs)
    with pytest.raises(ChainError, match="keeps old logs"):
        await memory_history(host.config)
