"""Promise 3, for memory: three hosts edit, sync, race and die at random, and lose no text."""

import asyncio
import json
import os
import random
import signal
import subprocess
import sys
from contextlib import closing

import attrs
import pytest

from promus_core import create_agent, restore_agent
from promus_core.activity import ActivityLog, ActivityReader
from promus_core.clock import Clock
from promus_core.files import write_atomically
from promus_core.history import verify_agent
from promus_core.identity import open_syncer
from promus_core.storage import open_local
from support.programs import REPOSITORY

PATHS = ["user/a.md", "user/b.md", "user/folder/c.md", "agent/d.md"]
ACTIONS = ["write"] * 5 + ["delete", "sync", "race", "kill", "kill"]


@pytest.fixture(scope="module")
def sync_and_die():
    """Syncs in another process, which gets `kill -9` at that step if the sync has so many."""
    command = [sys.executable, REPOSITORY / "tests/identity/victim.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as victim:

        def sync_and_die(config, step):
            job = {
                "action": "sync",
                "step": step,
                "home": str(config.home),
                "identity": attrs.asdict(config.identity),
                "environment": {k: v for k, v in os.environ.items() if k.startswith("PROMUS_")},
            }
            print(json.dumps(job), file=victim.stdin, flush=True)
            code = int(victim.stdout.readline())
            assert code in (0, -signal.SIGKILL)
            return code != 0

        yield sync_and_die


async def sync(config):
    async with open_syncer(config, open_local) as syncer:
        return await syncer.sync()


def notes(config):
    memory = config.folder.memory
    files = (file for slot in ("agent", "user") for file in (memory / slot).rglob("*.md"))
    return {str(f.relative_to(memory)): f.read_text() for f in files if f.name != "MEMORY.md"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
async def test_three_hosts_converge_and_lose_no_saved_text(on_devnet, tmp_path, sync_and_die, seed):
    rng = random.Random(seed)
    hosts = [await create_agent("ada", plugins=())]
    for name in ("second", "third"):
        hosts.append(await restore_agent(hosts[0].identity.ref, name="ada", home=tmp_path / name))

    # A text may go only if someone who had it in front of them replaced or deleted it.
    alive, logged, kills = set(), set(), 0
    for step in range(70):
        host, path, action = rng.choice(hosts), rng.choice(PATHS), rng.choice(ACTIONS)
        seen = notes(host).get(path)
        if action == "write":
            alive = alive - {seen} | {f"text {step}"}
            write_atomically(host.folder.memory / path, f"text {step}".encode())
            name = f"host-{hosts.index(host)}"
            with closing(ActivityLog(host.folder.activity, name, Clock())) as log:
                log.record("saved", step=step)
            logged.add(step)
        elif action == "delete" and seen:
            alive.discard(seen)
            (host.folder.memory / path).unlink()
        elif action == "sync":
            await sync(host)
        elif action == "race":
            await asyncio.gather(*map(sync, hosts))
        elif action == "kill":
            kills += sync_and_die(host, rng.randrange(18))

    for host in hosts * 2:
        await sync(host)
    assert [(await sync(host)).tx for host in hosts] == [None] * 3
    hosts.append(await restore_agent(hosts[0].identity.ref, home=tmp_path / "fourth"))
    for host in hosts:
        assert notes(host) == notes(hosts[0])
        entries = ActivityReader(host.folder.activity).newest_first()
        assert {entry["step"] for entry in entries if entry["event"] == "saved"} == logged
    assert alive <= set(notes(hosts[0]).values())
    assert (await verify_agent(hosts[0], repair=False)).faults == []
    assert kills
