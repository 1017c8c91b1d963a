"""Times syncs and restores on a real Kubo and the devnet, beside the plain tools.

    python benchmarks/sync.py [--notes 10000] [--rounds 3]

Each round has new notes and a new node, and the medians are printed. In-process times include the
devnet's transaction. Exits 1 if a target for bytes or transactions is missed; times are only
reported.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import aclosing, contextmanager
from pathlib import Path
from statistics import median

from promus_core import create_agent, crypto
from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.history import memory_history
from promus_core.identity import mint, open_syncer, restore
from promus_core.memory import Memory
from promus_core.storage import MAX_BLOCK_BYTES, digest_of, open_ipfs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.kubo import running_kubo

ONE_NOTE_BYTES = 32 * 1024
EDITS = 20
RIVALS = {
    "First sync": "ipfs add -r",
    "Sync of one edit and the log": "tar czf, encrypt and upload",
    "Restore": "ipfs get",
    "Restore and first search": "ipfs get",
}
# Linux's own count, since the one that `wait4` gives starts from the parent's size.
MEASURED_COMMAND = """
import atexit, re, sys, promus_cli
peak = lambda: re.search("VmHWM.*", open("/proc/self/status").read())[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
promus_cli.main()
"""
SECONDS, MEBIBYTES = defaultdict(list), defaultdict(list)

rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 9))) for _ in range(5000)]


def note():
    """About 1 KB."""
    title, body = (" ".join(rng.choices(WORDS, k=count)) for count in (8, 140))
    return f"---\ndescription: {title}\n---\n{body}\n"


def write_notes(memory, count):
    paths = []
    for number in range(count):
        partition = ("agent", "user")[number % 2]
        path = memory / partition / f"topic-{number % 100}" / f"{rng.choice(WORDS)}-{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(note())
        paths.append(path)
    return paths


@contextmanager
def timed(what):
    os.sync()  # so that no step pays for the writes of the one before
    started = time.perf_counter()
    yield
    SECONDS[what].append(time.perf_counter() - started)


def command(what, home, *arguments):
    """A whole command in a process of its own, with its peak memory."""
    program = [sys.executable, "-c", MEASURED_COMMAND, *arguments]
    with timed(what):
        done = subprocess.run(
            program, env=os.environ | {"PROMUS_HOME": str(home)}, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    MEBIBYTES[what].append(int(done.stderr.split()[-2]) / 1024)


async def archive_and_upload(config):
    archive = subprocess.check_output(["tar", "czf", "-", "-C", config.folder.root, "memory"])
    sealed = crypto.encrypt(crypto.new_key(), archive, b"")
    starts = range(0, len(sealed), MAX_BLOCK_BYTES)
    blocks = (sealed[start : start + MAX_BLOCK_BYTES] for start in starts)
    async with aclosing(open_ipfs(config)) as store:
        await store.put({digest_of(block): block for block in blocks})


async def in_process(root, kubo, count):
    config = Config(name="bench", home=root / "first", embedded=False, network="devnet")
    config = config.replace(identity=await mint(config, open_ipfs))
    notes = write_notes(config.folder.memory, count)
    log = ActivityLog(config.folder.activity, "host", Clock())

    async with open_syncer(config, open_ipfs) as syncer, open_chain(config) as chain:
        with timed("First sync"):
            await syncer.sync()
        with timed("ipfs add -r"):
            cid = kubo.run("add", "-r", "-Q", config.folder.memory).decode().strip()

        before, sizes = await chain.nonce(config.identity.agent), []
        for path in rng.sample(notes, EDITS):
            path.write_text(note())
            for _ in range(30):
                log.record("tool", id=rng.randbytes(12).hex(), name="memory.save", ok=True)
            with timed("Sync of one edit and the log"):
                sizes.append((await syncer.sync()).bytes_uploaded)
        log.close()
        sent = await chain.nonce(config.identity.agent) - before
        with timed("tar czf, encrypt and upload"):
            await archive_and_upload(config)
        with timed("Sync with nothing changed"):
            await syncer.sync()
        idle = await chain.nonce(config.identity.agent) - before - sent

    second = config.replace(home=root / "second")
    with timed("Restore and first search"), Memory(second) as memory:
        started = time.perf_counter()
        await restore(second, config.identity.ref, open_ipfs)
        SECONDS["Restore"].append(time.perf_counter() - started)
        assert memory.search(WORDS[0])
    with timed("ipfs get"):
        kubo.run("get", cid, "-o", root / "plain")
    with timed("History of 20 versions, with diffs"):
        await memory_history(config, diffs=True)

    print(f"Most bytes for one edit: {max(sizes):,} (target {ONE_NOTE_BYTES:,})")
    print(f"Transactions: {sent} for {EDITS} edits, {idle} with nothing changed")
    return max(sizes) <= ONE_NOTE_BYTES and (sent, idle) == (EDITS, 0)


async def whole_commands(root, count):
    config = await create_agent(home=root / "third", plugins=())
    notes = write_notes(config.folder.memory, count)
    command("promus sync, first", config.home, "sync")
    notes[0].write_text(note())
    command("promus sync, one edit", config.home, "sync")
    command("promus verify", config.home, "verify")
    command("promus restore", root / "fourth", "restore", config.identity.ref, "--yes")


def one_round(count):
    with tempfile.TemporaryDirectory() as folder, running_kubo(Path(folder, "kubo")) as kubo:
        os.environ.update(
            PROMUS_DEVNET=f"{folder}/devnet",
            PROMUS_STORAGE_BACKEND="ipfs",
            PROMUS_IPFS_API_URL=kubo.api_url,
        )
        is_met = asyncio.run(in_process(Path(folder), kubo, count))
        asyncio.run(whole_commands(Path(folder), count))
        return is_met


def report():
    for what, times in SECONDS.items():
        line = f"{what:<36}{median(times):>8.2f} s"
        if what in RIVALS:
            ratio = median(SECONDS[RIVALS[what]]) / median(times)
            line += f"  {ratio:.2f} times as fast as {RIVALS[what]}"
        if what in MEBIBYTES:
            line += f"  {max(MEBIBYTES[what]):.0f} MiB"
        print(line)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--notes", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("PROMUS_")]:
        del os.environ[name]
    met = [one_round(max(options.notes, EDITS)) for _ in range(options.rounds)]
    report()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
