import os
import random
import shutil

import pytest

from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.errors import LimitError, StorageError
from promus_core.snapshot import Unsynced, disk, tree, working_copy, writing
from promus_core.storage import MAX_BLOCK_BYTES


async def test_files_of_every_size_come_back_with_their_mode_and_time(first, second, blocks):
    files = {
        "agent/empty.md": b"",
        "agent/skills/tide/run.sh": b"#!/bin/sh\n",
        "agent/skills/tide/table.bin": os.urandom(300 * 1024),
        "agent/skills/tide/model.bin": os.urandom(2_500_000),
        "agent/skills/tide/MEMORY.md": b"not the generated index",
        "user/日本語 notes/é.md": b"\xef\xbb\xbfkept\r\nas it is",
        "user/zeros.bin": bytes(3_000_000),
    }
    first.write(files)
    (first.memory / "agent/skills/tide/run.sh").chmod(0o755)
    assert first.unsynced() == Unsynced(len(files), log=False)
    assert (await first.sync()).changed == len(files)
    assert (await second.pull()).files == len(files)

    assert second.files() == files
    for path in files:
        before, after = (first.memory / path).stat(), (second.memory / path).stat()
        assert after.st_mtime_ns == before.st_mtime_ns
        assert after.st_mode & 0o777 == (0o700 if path.endswith(".sh") else 0o600)
    assert first.unsynced() == second.unsynced() == Unsynced(0, log=False)
    assert max(block.stat().st_size for block in blocks.glob("*/*")) <= MAX_BLOCK_BYTES


async def test_droppings_links_and_the_index_stay_behind(first, second, tmp_path):
    ignored = ["MEMORY.md", ".tmp-1", ".git/config", ".DS_Store", "a.md~", ".a.md.swp", "._a.md"]
    first.write({f"user/{name}": b"x" for name in [*ignored, "a.md"]})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    (first.memory / "user/folder").symlink_to(tmp_path / "outside")
    (first.memory / "user/file.md").symlink_to(tmp_path / "outside/secret")
    os.mkfifo(first.memory / "user/pipe.md")
    await first.sync()
    await second.pull()
    assert second.files() == {"user/a.md": b"x"}

    (first.memory / "agent").symlink_to(tmp_path / "outside")
    with pytest.raises(StorageError, match="is a link"):
        await first.sync()


async def test_one_change_among_ten_thousand_notes_uploads_little(first, second, heads):
    rng = random.Random(1)
    (first.memory / "agent").mkdir(parents=True)
    notes = [first.memory / f"agent/{rng.randbytes(12).hex()}.md" for _ in range(10_000)]
    for note in notes:
        note.write_text(rng.randbytes(100).hex())
    await first.sync()
    log = ActivityLog(first.folder.activity, "host", Clock())
    for _ in range(395):  # almost a whole segment
        log.record("tool", id=rng.randbytes(12).hex(), ok=True)
    log.close()

    for note in [*rng.sample(notes, 3), first.memory / "agent/new.md"]:
        note.write_text(rng.randbytes(1000).hex())
        draft = await first.sync()
        assert draft.changed == 1
        assert draft.bytes_uploaded <= 32 * 1024
    published = dict(heads)
    assert (await first.sync()).bytes_uploaded == 0
    assert heads == published


async def test_a_tall_tree_follows_random_edits(first, second, monkeypatch):
    monkeypatch.setattr(writing, "_LEAF_BYTES", 250)
    monkeypatch.setattr(writing, "_FEWEST_CHILDREN", 2)
    monkeypatch.setattr(writing, "_MOST_CHILDREN", 3)
    rng = random.Random(2)
    for _ in range(6):
        present = sorted(first.files())
        for path in rng.sample(present, len(present) // 2):
            (first.memory / path).unlink()
        first.write(
            {f"user/{rng.randrange(5)}/{rng.randrange(20)}": rng.randbytes(9) for _ in range(15)}
        )
        draft = await first.sync()
        await second.pull()
        assert second.files() == first.files()
    assert len(draft.baseline.slots["user"].tree.branches) > 3


async def test_the_log_and_checkpoint_are_counted_apart_and_travel_in_the_user_slot(
    first, second, heads
):
    await first.sync()
    agent_head = heads["agent"]
    log = ActivityLog(first.folder.activity, "host", Clock())
    log.record("turn")
    log.close()
    (first.folder.root / "checkpoint").mkdir()
    (first.folder.root / "checkpoint/host.json").write_text("{}")
    assert first.unsynced() == Unsynced(0, log=True)
    assert (await first.sync()).changed == 0
    assert heads["agent"] == agent_head

    await second.pull()
    assert ActivityLog(second.folder.activity, "other", Clock()).tail(1)[0]["event"] == "turn"
    assert (second.folder.root / "checkpoint/host.json").read_text() == "{}"
    assert second.files() == {}


async def test_an_edit_that_keeps_size_and_mtime_is_noticed_and_a_touch_is_not(first):
    first.write({"user/a.md": b"one", "user/b.md": b"two"})
    await first.sync()
    edited = first.memory / "user/a.md"
    status = edited.stat()
    edited.write_bytes(b"ONE")
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    (first.memory / "user/b.md").touch()
    assert first.unsynced().files == 1
    assert (await first.sync()).changed == 1
    edited.chmod(0o700)
    assert first.unsynced().files == 1


async def test_an_edit_in_the_same_tick_as_the_sync_is_noticed(first, monkeypatch):
    # A disk whose clock never ticks: its stamps hold no time, and "now" is never later.
    monkeypatch.setattr(disk, "stamp", lambda status: hash((status.st_size, status.st_ino)))
    first.write({"user/a.md": b"one"})
    note = first.memory / "user/a.md"
    monkeypatch.setattr(working_copy, "disk_time", lambda folder: note.stat().st_ctime_ns)
    await first.sync()
    note.write_bytes(b"ONE")
    assert first.unsynced().files == 1


@pytest.mark.parametrize("made_anew", [{}, {"user/MEMORY.md": b"", "user/new.md": b"new"}])
async def test_a_lost_folder_comes_back_but_an_emptied_one_is_published(first, second, made_anew):
    first.write({"user/a.md": b"a", "user/b.md": b"b"})
    await first.sync()
    shutil.rmtree(first.memory / "user")
    first.write(made_anew)
    await first.sync()
    await second.pull()
    assert first.files() == {"user/a.md": b"a", "user/b.md": b"b"} | made_anew
    assert second.files().keys() >= {"user/a.md", "user/b.md"}

    for path in second.files():
        (second.memory / path).unlink()
    await second.sync()
    await first.pull()
    assert first.files().keys() <= {"user/MEMORY.md"}


async def test_a_file_that_a_power_cut_emptied_comes_back(first, second):
    first.write({"user/torn.md": b"text", "user/cleared.md": b"text"})
    await first.sync()
    await second.pull()
    torn = second.memory / "user/torn.md"
    status = torn.stat()
    torn.write_bytes(b"")
    os.utime(torn, ns=(status.st_atime_ns, status.st_mtime_ns))
    (second.memory / "user/cleared.md").write_bytes(b"")
    assert (await second.sync()).changed == 1
    assert second.files() == {"user/torn.md": b"text", "user/cleared.md": b""}


async def test_what_a_restore_would_refuse_is_never_published(first, second):
    first.write({"user/note.md": b"settled"})
    await first.sync()
    first.write({"user/NOTE.md": b"clash", "user/a\nb.md": b"", "user/fine.md": b"fine"})
    if first.files()["user/note.md"] == b"clash":
        pytest.skip("this disk ignores case")
    with (first.memory / "user/huge.bin").open("wb") as huge:
        huge.truncate(129 * 1024**2)

    draft = await first.sync()
    assert sorted(draft.refused) == [
        "'user/NOTE.md' (its name differs from another only by case or accents)",
        "'user/a\\nb.md' (its name is too long, or not plain text)",
        "'user/huge.bin' (it is larger than 128 MiB)",
    ]
    assert first.unsynced().files == 3
    await second.pull()
    assert second.files() == {"user/note.md": b"settled", "user/fine.md": b"fine"}


async def test_a_slot_past_its_limit_is_not_published(first, monkeypatch):
    monkeypatch.setattr(tree, "MAX_SLOT_FILES", 1)
    first.write({"user/a.md": b"a", "user/b.md": b"b"})
    with pytest.raises(LimitError, match="Move some files"):
        await first.sync()


async def test_a_whole_upload_shares_no_block_and_holds_nothing_deleted(first, vaults, blocks):
    first.write({"agent/kept.md": b"kept", "agent/gone.md": b"a deleted secret"})
    await first.sync()
    (first.memory / "agent/gone.md").unlink()
    await first.sync()
    shutil.rmtree(blocks)

    draft = await first.copy.upload_everything()
    [entry] = draft.baseline.slots["agent"].tree.entries()
    pack = entry.extents[0].pack
    assert vaults["agent"].open("pack", (await vaults["agent"].store.get([pack]))[pack]) == b"kept"
