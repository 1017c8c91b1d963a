import shutil
from contextlib import closing

import pytest

from promus_core import activity
from promus_core.clock import Clock
from promus_core.history import LogCheck, verify_agent, verify_log
from promus_core.snapshot import WorkingCopy


async def test_the_loss_of_any_block_is_found_whatever_this_host_has_cached(host, blocks):
    stored = sorted(blocks.glob("*/*"))
    found = await verify_agent(host.config)
    assert (found.faults, found.whole_copies, found.blocks) == ([], 1, len(stored))
    for block in stored:
        whole = block.read_bytes()
        block.write_bytes(whole[:-1])
        found = await verify_agent(host.config, repair=False)
        assert (found.restorable, found.whole_copies) == (False, 0)
        assert block.name in found.faults[0]
        assert (await host.status()).whole_copies == 0
        block.write_bytes(whole)


async def test_what_is_lost_everywhere_is_published_again_from_the_files(host, blocks, restore):
    older = set(blocks.glob("*/*"))
    await host.sync({"user/a.md": "a"})
    token = await host.token()
    for block in set(blocks.glob("*/*")) - older:
        if block.name != token.heads["user"].hex():
            block.unlink()
    next(blocks.glob(f"*/{token.keystore.hex()}")).write_bytes(b"rot")
    found = await verify_agent(host.config)
    assert (found.faults, found.version, bool(found.republished)) == ([], 3, True)
    assert (await restore(host)).files() == host.files()


async def test_a_host_that_never_had_the_lost_files_says_so(host, blocks, restore):
    await (await restore(host)).sync({"user/a.md": "a"})
    shutil.rmtree(blocks)
    found = await verify_agent(host.config)
    assert "This host cannot replace what is lost" in found.faults[0]
    assert found.version == 2


@pytest.fixture
async def segments(host, monkeypatch):
    monkeypatch.setattr(activity, "SEGMENT_BYTES", 100)
    with closing(activity.ActivityLog(host.config.folder.activity, "host", Clock())) as log:
        for _ in range(2):
            log.record("paid", amount=5, note="x" * 100)
        log.record("paid", amount=5)
    await host.sync()
    return sorted(host.config.folder.activity.glob("host/*"))


async def test_an_edited_log_is_found_before_it_is_synced_and_after(host, segments):
    assert await verify_log(host.config) == LogCheck(1, 3, ())
    segments[0].write_text(segments[0].read_text().replace('"amount":5', '"amount":1'))
    [problem] = (await verify_log(host.config)).problems
    assert "00000001.jsonl on this host differs" in problem
    await host.sync()
    [fault] = (await verify_agent(host.config)).faults
    assert "00000002.jsonl does not follow" in fault


async def test_a_log_that_was_published_without_a_segment_is_found(host, segments):
    segments[1].unlink()
    async with host.syncer() as syncer, syncer.working() as work:
        draft = await WorkingCopy(host.config.folder, work.vaults).upload_everything()
    await host.anchor(draft.baseline.heads["user"])
    [problem] = (await verify_log(host.config)).problems
    assert "before activity/host/00000003.jsonl is missing" in problem
