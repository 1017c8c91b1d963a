import random
import shutil

import pytest

NAMES = ["user/a.md", "user/A.md", "user/b", "user/b/c.md", "user/B/d.md", "agent/e.md"]


@pytest.mark.parametrize("seed", range(3, 6))
async def test_random_edits_converge_and_no_text_is_lost(first, second, tmp_path, vaults, seed):
    rng = random.Random(seed)
    hosts = [first, second, type(first)(tmp_path / "third", vaults, first.heads)]
    alive = set()
    for step in range(60):
        host, path = rng.choice(hosts), rng.choice(NAMES)
        present, action = host.files(), rng.choice(["write", "write", "delete", "sync"])
        if action == "sync":
            await host.sync()
        elif action == "delete" and path in present:
            alive.discard(present[path])
            (host.memory / path).unlink()
        elif action == "write" and not _clashes(path, present):
            alive.discard(present.get(path))
            shutil.rmtree(host.memory / path, ignore_errors=True)  # an empty folder, if anything
            host.write({path: b"text %d" % step})
            alive.add(b"text %d" % step)
    for host in hosts * 2:
        assert (await host.sync()).refused == ()
    assert hosts[0].files() == hosts[1].files() == hosts[2].files()
    assert alive <= set(first.files().values())


def _clashes(path, present):
    new, others = f"{path}/".lower(), [f"{other}/".lower() for other in present if other != path]
    return any(new.startswith(other) or other.startswith(new) for other in others)
