import os

import pytest

from promus_core import Guest
from promus_plugin_system.files import search
from support.computer import Model, write
from support.programs import program


@pytest.fixture(autouse=True, params=["ripgrep", "python"])
def engine(request, computer, monkeypatch):
    if request.param == "ripgrep":
        program("rg")
    else:
        monkeypatch.setenv("PATH", str(computer.home))


def fill(folder, files):
    for name, content in files.items():
        write(folder / name, content)


async def lines(model, **arguments):
    return (await model.use("fs.search", **arguments)).splitlines()


async def test_contents_and_names(model, project):
    fill(
        project, {"a.py": "x\nneedle\n", "src/b.ts": "Needle", "src/ui/c.tsx": "", ".ci/d.yml": ""}
    )
    assert await lines(model, pattern="needle") == ["a.py:2:needle"]
    assert await lines(model, pattern="(?i)^ne+dle$", path="src") == ["src/b.ts:1:Needle"]
    assert await lines(model, pattern="(?<=N)eedle") == ["src/b.ts:1:Needle"]
    assert await lines(model, pattern="e", path="a.py") == ["a.py:2:needle"]
    assert await lines(model, pattern="e", glob="*.ts") == ["src/b.ts:1:Needle"]
    assert await lines(model, glob="./src/**/*.{ts,tsx}") == ["src/b.ts", "src/ui/c.tsx"]
    assert await lines(model, glob="!*.{ts,tsx,yml}") == ["a.py"]
    assert await lines(model, pattern="e", glob="!src") == ["a.py:2:needle"]
    assert await lines(model, glob="ui") == ["src/ui/c.tsx"]
    assert await lines(model) == [".ci/d.yml", "a.py", "src/b.ts", "src/ui/c.tsx"]
    assert await lines(model, pattern=r"x\s+needle") == ["No matches."]
    assert await lines(model, pattern="--files") == ["No matches."]


async def test_files_as_people_save_them(model, project):
    late = "filler\n" * 200_000 + "word\n"
    fill(project, {"bom": "\ufeffword\r\n", "exe": b"\0\nword\n", "late": late})
    fill(project, {"latin 1": b"\xe9\nword", "long": "x" * 9999 + " word " + "y" * 9999})
    assert await lines(model, pattern="^word$") == [
        "bom:1:word",
        "late:200001:word",
        "latin 1:2:word",
    ]
    (long,) = await lines(model, pattern=" word ")
    assert " word " in long
    assert len(long) < 350


@pytest.mark.parametrize("in_repository", [True, False])
async def test_gitignore_is_honoured(model, project, in_repository):
    fill(project, dict.fromkeys(["a.log", "keep.log", "build/x", "src/build", "src/b.log"], "hit"))
    fill(project, {".gitignore": "*.log\r\n!keep.log\r\n/build/\r\nbad\\\r\n", "src/gen/x": "hit"})
    fill(project, {"src/.gitignore": "gen\n", "../.gitignore": "*"})
    if in_repository:
        write(project / ".git/HEAD", "hit")
        assert await lines(model, pattern="hit", path="src") == ["src/build:1:hit"]
        assert await lines(model, pattern="hit", path="build") == ["build/x:1:hit"]
    assert await lines(model, pattern="hit") == ["keep.log:1:hit", "src/build:1:hit"]
    assert await lines(model, glob="*.log") == ["keep.log"]


async def test_secrets_never_show(computer):
    state = computer.project / "st[a]te"
    key = write(computer.home / ".ssh/id", "hit")
    fill(state, {".env": "hit"})
    fill(computer.project, {"plain": "hit"})
    os.link(key, computer.project / "hard")
    (computer.project / "soft").symlink_to(key)
    (computer.project / "folder").symlink_to(key.parent)
    async with Model(home=state) as model:
        assert await lines(model, pattern="hit", path="~") == ["plain:1:hit"]
        assert await lines(model, path="~") == ["plain"]
        assert "no tool may touch" in await model.fail("fs.search", path="folder")


async def test_a_guest_searches_their_own_folder(model, project):
    write(project / "operators", "hit")
    await model.use("fs.write", who=Guest("a"), path="own", content="hit")
    assert await lines(model, who=Guest("a"), pattern="hit") == ["own:1:hit"]
    assert "outside" in await model.fail("fs.search", who=Guest("a"), path=str(project))


async def test_results_and_time_are_bounded(model, project, monkeypatch):
    fill(project, {"many": "hit\n" * 1000, "slow": "a" * 60 + "!"})
    found = await lines(model, pattern="hit")
    assert (len(found), found[-1]) == (101, "[There are more. Narrow the search to see them.]")
    monkeypatch.setattr(search, "MAX_SECONDS", 0.1)
    assert "Stopped after" in await model.use("fs.search", pattern="^(a|aa)+$", path="slow")


async def test_bad_input_is_explained(model):
    assert "Bad pattern" in await model.fail("fs.search", pattern="(")
    assert "repeats too much" in await model.fail("fs.search", pattern="(a{9999}){9999}")
    assert "alternatives" in await model.fail("fs.search", glob="{a,b}" * 30)
    assert "No such file" in await model.fail("fs.search", path="missing")
