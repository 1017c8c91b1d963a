"""Times syncs and restores on a real Kubo and the devnet, beside the plain tools.

    python benchmarks/sync.py [--notes 10000]

Times are in process and include the devnet's transaction. Exits 1 if a target for bytes or
transactions is missed; times are only reported.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import aclosing, contextmanager
from pathlib import Path

from promus_core import crypto
from promus_core.activity import ActivityLog
from promus_core.clock import Clock
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.identity import mint, open_syncer, restore
from promus_core.snapshot import count_unsynced
from promus_core.storage import MAX_BLOCK_BYTES, digest_of, open_ipfs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.kubo import running_kubo

ONE_NOTE_BYTES = 32 * 1024
EDITS = 20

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
def timed(what, times=None):
    os.sync()  # so that no step pays for the writes of the one before
    started = time.perf_counter()
    yield
    seconds = time.perf_counter() - started
    if times is None:
        print(f"{what:<44}{seconds:>9.3f} s")
    else:
        times.append(seconds)


async def archive_and_upload(config):
    archive = subprocess.check_output(["tar", "czf", "-", "-C", config.folder.root, "memory"])
    sealed = crypto.encrypt(crypto.new_key(), archive, b"")
    starts = range(0, len(sealed), MAX_BLOCK_BYTES)
    blocks = (sealed[start : start + MAX_BLOCK_BYTES] for start in starts)
    async with aclosing(open_ipfs(config)) as store:
        await store.put({digest_of(block): block for block in blocks})


async def measure(root, kubo, count):
    config = Config(name="bench", home=root / "first", embedded=False, network="devnet")
    config = config.replace(identity=await mint(config, open_ipfs))
    notes = write_notes(config.folder.memory, count)
    log = ActivityLog(config.folder.activity, "host", Clock())

    async with open_syncer(config, open_ipfs) as syncer, open_chain(config) as chain:
        with timed(f"First sync of {count:,} notes"):
            await syncer.sync()
        with timed("  ipfs add -r"):
            cid = kubo.run("add", "-r", "-Q", config.folder.memory).decode().strip()

        before, sizes, times = await chain.nonce(config.identity.agent), [], []
        for path in rng.sample(notes, EDITS):
            path.write_text(note())
            for _ in range(30):
                log.record("tool", id=rng.randbytes(12).hex(), name="memory.save", ok=True)
            with timed("", times):
                sizes.append((await syncer.sync()).bytes_uploaded)
        log.close()
        sent = await chain.nonce(config.identity.agent) - before
        print(f"{'Sync of one edit and the log, median':<44}{sorted(times)[EDITS // 2]:>9.3f} s")
        with timed("  tar czf, encrypt and upload"):
            await archive_and_upload(config)
        with timed("Sync with nothing changed"):
            await syncer.sync()
        idle = await chain.nonce(config.identity.agent) - before - sent

    with timed("Count of unsynced files"):
        count_unsynced(config.folder)
    with timed("Restore"):
        await restore(config.replace(home=root / "second"), config.identity.ref, open_ipfs)
    with timed("  ipfs get"):
        kubo.run("get", cid, "-o", root / "plain")

    print(f"Most bytes for one edit: {max(sizes):,} (target {ONE_NOTE_BYTES:,})")
    print(f"Transactions: {sent} for {EDITS} edits, {idle} with nothing changed")
    return max(sizes) <= ONE_NOTE_BYTES and (sent, idle) == (EDITS, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--notes", type=int, default=10_000)
    count = max(parser.parse_args().notes, EDITS)
    for name in [name for name in os.environ if name.startswith("PROMUS_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, running_kubo(Path(folder, "kubo")) as kubo:
        os.environ.update(PROMUS_DEVNET=f"{folder}/devnet", PROMUS_IPFS_API_URL=kubo.api_url)
        return 0 if asyncio.run(measure(Path(folder), kubo, count)) else 1


if __name__ == "__main__":
    sys.exit(main())
