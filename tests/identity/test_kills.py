"""Nothing is lost or done twice, whichever step `kill -9` lands on."""

import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from promus_core.identity import SyncResult


@pytest.fixture(scope="module")
def killed():
    """Runs an action in another process. False if it ended before the fatal step."""
    command = [sys.executable, Path(__file__).with_name("victim.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as victim:

        def killed(host, action, step):
            job = {
                "action": action,
                "step": step,
                "home": str(host.config.home),
                "identity": msgspec.to_builtins(host.config.identity),
                "environment": {k: v for k, v in os.environ.items() if k.startswith("PROMUS_")},
            }
            print(json.dumps(job), file=victim.stdin, flush=True)
            code = int(victim.stdout.readline())
            assert code in (0, -signal.SIGKILL)
            return code != 0

        yield killed


async def test_a_killed_mint_resumes_and_never_mints_twice(on_devnet, new_host, killed):
    for step in itertools.count():
        host = new_host()
        host.write({"agent/persona.md": f"agent {step}"})
        if not killed(host, "mint", step):
            break
        identity = await host.mint()
        assert await host.read("totalSupply") == step + 1
        assert (await host.record())["writer"] == identity.agent
        assert await host.sync() == SyncResult(0, 0, None)
        elsewhere = new_host()
        await elsewhere.restore(identity.ref)
        assert elsewhere.files() == host.files()
    assert step >= 10


async def test_a_killed_sync_publishes_once(first, killed):
    for step in itertools.count():
        first.write({"user/prefs.md": f"edit {step}"})
        if not killed(first, "sync", step):
            break
        assert first.unsynced() == 1
        assert (await first.sync()).conflicts == ()
        assert (first.unsynced(), (await first.record())["version"]) == (0, step + 2)
    assert step >= 7


async def test_a_sync_killed_after_its_broadcast_is_recognised_under_a_later_head(
    first, second, killed
):
    first.write({"user/prefs.md": "first"})
    assert killed(first, "sync", 5)
    await second.sync()
    assert second.files()["user/prefs.md"] == "first"
    second.write({"user/prefs.md": "second"})
    await second.sync()
    assert await first.sync() == SyncResult(0, 0, None, pulled=1)
    assert first.files() == second.files()


async def test_a_killed_restore_resumes_even_if_the_head_has_moved(first, new_host, killed):
    for step in itertools.count():
        host = new_host()
        if not killed(host, "restore", step):
            break
        first.write({"agent/persona.md": f"edit {step}"})
        await first.sync()
        await host.restore(first.ref)
        assert host.files() == first.files()
        assert await host.sync() == SyncResult(0, 0, None)
    assert step >= 6
