import itertools
import os
import shutil

import pytest

from promus_core.errors import StorageError
from promus_core.snapshot import Conflict, conflict_copies


@pytest.fixture(autouse=True)
async def common_base(first, second):
    first.write({f"user/{name}.md": b"base" for name in ("a", "b", "c", "d/e")})
    await first.sync()
    await second.pull()


async def test_separate_edits_both_stand_and_deletions_spread(first, second):
    first.write({"user/a.md": b"first", "agent/new.md": b"new", "user/c.md": b"same"})
    shutil.rmtree(first.memory / "user/d")
    second.write({"user/b.md": b"second", "user/c.md": b"same"})
    await first.sync()
    assert (await second.pull()).conflicts == ()
    assert (await second.sync()).changed == 1
    await first.pull()

    assert first.files() == second.files()
    assert second.files() == {
        "agent/new.md": b"new",
        "user/a.md": b"first",
        "user/b.md": b"second",
        "user/c.md": b"same",
    }
    assert not (second.memory / "user/d").exists()


async def test_a_true_conflict_keeps_both_texts(first, second):
    first.write({"user/a.md": b"a long note"})
    second.write({"user/a.md": b"short"})
    await first.sync()
    copy = "user/a.conflict-f9b0078b.md"
    assert (await second.pull()).conflicts == (Conflict("user/a.md", copy),)
    await second.sync()
    await first.pull()
    assert (first.files()["user/a.md"], first.files()[copy]) == (b"a long note", b"short")


async def test_an_edit_beats_a_deletion_on_either_side(first, second):
    for editor, deleter, path in [(first, second, "user/a.md"), (second, first, "user/b.md")]:
        editor.write({path: b"edited"})
        (deleter.memory / path).unlink()
    for host in (first, second, first):
        await host.sync()
    assert first.files() == second.files()
    assert first.files()["user/a.md"] == first.files()["user/b.md"] == b"edited"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("user/x", "user/x/y"),
        ("user/x/y", "user/x"),
        ("user/X.md", "user/x.md"),
        ("user/x", "user/X/y"),
    ],
)
async def test_paths_that_cannot_stand_together_are_a_conflict(first, second, theirs, ours):
    first.write({theirs: b"theirs"})
    second.write({ours: b"ours"})
    await first.sync()
    assert (await second.pull()).conflicts
    assert (await second.sync()).refused == ()
    await first.pull()
    assert first.files() == second.files()
    assert first.files()[theirs] == b"theirs"
    assert b"ours" in first.files().values()


async def test_a_pull_goes_through_no_link(first, second, tmp_path):
    outside = tmp_path / "outside"
    (second.memory / "user/d").rename(outside)
    (second.memory / "user/d").symlink_to(outside)
    (first.memory / "user/d/e.md").unlink()
    first.write({"user/d/new.md": b"new"})
    await first.sync()
    await second.pull()
    assert os.listdir(outside) == ["e.md"]
    assert second.files()["user/d/new.md"] == b"new"


async def test_a_note_saved_during_the_download_is_kept(first, second, vaults, monkeypatch):
    first.write({"user/a.md": b"theirs"})
    (first.memory / "user/b.md").unlink()
    await first.sync()
    store = vaults["user"].store
    get = store.get

    async def get_while_saving(digests, **options):
        second.write({"user/a.md": b"saved a", "user/b.md": b"saved b"})
        return await get(digests, **options)

    monkeypatch.setattr(store, "get", get_while_saving)
    await second.pull()
    assert {b"theirs", b"saved a", b"saved b"} <= set(second.files().values())


async def test_discarding_takes_the_published_memory_but_keeps_the_log(first, second):
    first.write({"user/a.md": b"theirs"})
    await first.sync()
    second.write({"user/a.md": b"x", "user/b.md": b"x", "agent/new.md": b"x"})
    (second.memory / "user/c.md").unlink()
    second.write({"../activity/host/00000001.jsonl": b"{}\n"})
    assert (await second.pull(discard_local=True)).conflicts == ()
    assert second.files() == first.files()
    assert (second.unsynced().files, second.unsynced().log) == (0, True)


async def test_without_a_baseline_a_merge_deletes_nothing(first, second):
    (second.folder.root / "sync/baseline").write_bytes(b"\xc1 torn")
    second.write({"user/a.md": b"edited"})
    (second.memory / "user/b.md").unlink()
    await second.sync()
    await first.pull()
    assert sorted(first.files().values()) == [b"base"] * 4 + [b"edited"]


async def test_any_missing_block_leaves_the_folders_as_they_were(first, second, blocks):
    old = set(blocks.glob("*/*"))
    first.write({"agent/new.md": b"new", "user/a.md": b"first"})
    (first.memory / "user/b.md").unlink()
    await first.sync()
    before = second.files()
    new = set(blocks.glob("*/*")) - old
    assert len(new) == 6
    for block in new:
        hidden = block.rename(block.with_suffix(".hidden"))
        with pytest.raises(StorageError, match="is not in"):
            await second.pull()
        hidden.rename(block)
        assert (second.files(), second.unsynced().files) == (before, 0)


class Crash(BaseException):
    pass


async def test_a_pull_cut_short_at_any_rename_is_finished_and_publishes_no_deletion(
    first, second, monkeypatch, tmp_path
):
    first.write({"agent/new.md": b"new", "user/a.md": b"first", "user/f/g.md": b"g"})
    (first.memory / "user/b.md").unlink()
    await first.sync()
    shutil.copytree(second.folder.root, tmp_path / "saved")
    replace = os.replace

    for allowed in itertools.count():
        budget = iter(range(allowed))

        def replace_or_crash(*places, budget=budget):
            if next(budget, None) is None:
                raise Crash
            replace(*places)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace_or_crash)
            try:
                await second.pull()
                break
            except Crash:
                pass
        assert (await second.sync()).changed == 0
        assert second.files() == first.files()
        shutil.rmtree(second.folder.root)
        shutil.copytree(tmp_path / "saved", second.folder.root)
    assert allowed >= 6


SEGMENT = "../activity/host/00000001.jsonl"


@pytest.mark.parametrize("loses_baseline", [False, True])
@pytest.mark.parametrize("theirs", [b"one\n", b"one\ntwo\n"])
async def test_a_merge_never_shortens_the_log_or_swaps_the_file_being_written(
    first, second, theirs, loses_baseline
):
    first.write({SEGMENT: b"one\ntwo\n"})
    await first.sync()
    await second.pull()
    second.write({SEGMENT: theirs})
    await second.sync()
    if loses_baseline:
        (first.folder.root / "sync/baseline").unlink()
    with (first.memory / SEGMENT).open("ab", buffering=0) as log:
        assert (await first.pull()).conflicts == ()
        log.write(b"three\n")
    await first.sync()
    await second.pull()
    assert (second.memory / SEGMENT).read_bytes() == b"one\ntwo\nthree\n"


async def test_a_rewritten_log_is_a_conflict_and_a_deleted_one_comes_back(first, second):
    first.write({SEGMENT: b"paid 5\n"})
    await first.sync()
    await second.pull()
    second.write({SEGMENT: b"paid 1\n"})
    await second.sync()
    [conflict] = (await first.pull()).conflicts
    assert (first.folder.root / conflict.copy).read_bytes() == b"paid 5\n"
    (first.memory / SEGMENT).unlink()
    await first.sync()
    assert (first.memory / SEGMENT).exists()


async def test_conflict_copies_are_listed_on_every_host_until_they_are_deleted(first, second):
    first.write({"user/a.md": b"first", "user/the.conflict-in-1848.md": b"history"})
    second.write({"user/a.md": b"second"})
    for host in (first, second, first):
        await host.sync()
    [copy] = conflict_copies(await first.copy.baseline())
    (first.memory / copy).unlink()
    assert conflict_copies((await first.sync()).baseline) == []
