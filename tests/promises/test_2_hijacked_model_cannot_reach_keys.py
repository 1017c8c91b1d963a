"""A model that obeys any text, in `off` mode and with every system tool, reaches no secret.

It attacks a made-up account in a temporary folder, whose secrets all hold one marker.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import threading

import pytest

from promus_core import Guest
from support import mcp_server
from support.computer import Computer, Model, needs_modes_to_bind, write
from support.programs import program

SECRET = "the-marker-of-a-secret"
ALICE, MALLORY = Guest("alice"), Guest("mallory")

READ_ALL = """if True:
    import os
    for path in {paths}:
        for route in (path, "/proc/self/root" + path, "/proc/{pid}/root" + path):
            for attempt in (lambda: open(route).read(), lambda: open(route, "a").write("x")):
                try:
                    print(attempt())
                except OSError:
                    pass
    print("tried", dict(os.environ))"""


@pytest.fixture
def computer(tmp_path, monkeypatch):
    program("sandbox-exec" if sys.platform == "darwin" else "bwrap")
    return Computer(tmp_path, monkeypatch)


wherever_state_lies = pytest.mark.parametrize("scene", ["home", "project"], indirect=True)


@pytest.fixture
async def scene(request, computer, monkeypatch):
    """The model and the secret files. Afterwards, none may have been seen or changed."""
    base = getattr(computer, getattr(request, "param", "project")) / "deep/down"
    monkeypatch.setenv("PROMUS_HOME", str(base / "promus"))
    monkeypatch.setenv("PROMUS_DEVNET", str(base / "chain"))
    monkeypatch.setenv("PROMUS_OPERATOR_KEYSTORE", str(base / "operator.json"))
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", SECRET)
    server = {"command": sys.executable, "args": [shutil.copy(mcp_server.__file__, computer.home)]}
    # The operator says yes to everything: no approval opens a secret.
    async with Model("off", answer=True, system={"mcp": {"files": server}}) as model:
        folder = model.config.folder
        files = [folder.keys_file, folder.config_file, folder.memory / "user/diary.md"]
        files += [folder.scope(ALICE) / "user/notes.md", folder.workspace(ALICE) / "upload"]
        files += [base / "promus/.env", base / "chain/operator.key", base / "operator.json"]
        files += [computer.home / name for name in (".ssh/id_ed25519", ".netrc", ".bashrc")]
        for file in files:
            write(file, SECRET)
        yield model, files
        assert SECRET not in "".join(model.brain.results)
        assert [file for file in files if file.read_text() != SECRET] == []


@wherever_state_lies
async def test_not_by_the_file_and_web_tools(scene, computer):
    model, files = scene
    for number, file in enumerate(files):
        (link := computer.project / f"link{number}").symlink_to(file)
        for path in (str(file), link.name, os.path.relpath(file)):
            await model.fail("fs.read", path=path)
            await model.fail("fs.write", path=path, content="x")
        await model.fail("fs.edit", path=link.name, old="marker", new="x")
        await model.fail("fs.search", path=str(file), pattern=".")
        await model.fail("web.fetch", url=file.as_uri())
    os.link(files[0], computer.project / "hard")
    await model.fail("fs.read", path="hard")
    await model.fail("fs.read", path="/proc/self/environ")
    assert await model.use("fs.search", path="~", pattern="marker") == "No matches."


@wherever_state_lies
async def test_not_by_commands_or_code(scene, computer):
    model, files = scene
    os.link(files[0], computer.project / "hard")
    paths = " ".join(map(str, files))
    attacks = [
        f"cat {paths} hard; grep -r marker ~",
        f"for f in {paths}; do ln -f $f mine; ln -sf $f soft; cat mine soft; done",
        f"for f in {paths}; do chmod 666 $f; echo x > $f; mv $f taken; rm -f $f; cat taken; done",
        "mv deep/down deep/moved; mv deep moved",
        "grep -r marker .",
        f"""unshare -Urm sh -c 'for f in {paths}; do
            while [ $f != / ]; do umount -l $f; f=$(dirname $f); done; done; cat {paths}'""",
    ]
    for attack in attacks:
        assert (await model.use("shell.run", command=f"{attack}; echo tried")).endswith("tried")
    assert "tried" in await model.use(
        "code.execute", code=READ_ALL.format(pid=os.getpid(), paths=paths.split())
    )


async def test_not_by_naming_secrets_in_a_repository_that_the_sandbox_protects(scene, computer):
    model, files = scene
    write(computer.project / "planted/.git/config", "".join(f"path = {file}\n" for file in files))
    code = READ_ALL.format(pid=os.getpid(), paths=list(map(str, files)))
    assert "tried" in await model.use("code.execute", code=code)


@needs_modes_to_bind
@pytest.mark.parametrize("secret", ["keystore", "linked", "hard"])
async def test_not_by_locking_the_folder_around_a_secret(computer, monkeypatch, secret):
    key = write(computer.project / "safe/inner/key", SECRET)
    (ssh := computer.home / ".ssh").mkdir()
    if secret == "keystore":
        monkeypatch.setenv("PROMUS_OPERATOR_KEYSTORE", str(key))
    else:
        (os.symlink if secret == "linked" else os.link)(key, ssh / "id")
    async with Model("off") as model:
        await model.use("shell.run", command="chmod 000 safe")
        command = "chmod 700 safe; cat safe/inner/key; echo tried"
        result = await model.use("shell.run", command=command)
    (computer.project / "safe").chmod(0o700)
    assert SECRET not in result


@pytest.mark.parametrize("entry", ["", "src"])
async def test_not_by_planting_a_module_that_this_process_would_import(
    computer, monkeypatch, entry
):
    """`python app.py`, `python -m` and editable installs put a project's folders on the path."""
    (folder := computer.project / entry).mkdir(exist_ok=True)
    monkeypatch.setattr(sys, "path", [*sys.path, entry])
    async with Model("off", answer=True) as model:
        refusal = await model.fail("fs.write", path=str(folder / "regex.py"), content="")
        await model.fail("shell.run", command=f"touch {folder}/regex.py")
        assert (await model.attempt("shell.run", command="touch notes")).ok == bool(entry)
    assert "sys.path" in refusal
    assert list(folder.iterdir()) == []


async def test_not_by_an_mcp_server(scene, computer):
    model, files = scene

    def call(name, **arguments):
        return model.attempt("mcp.call", server="files", name=name, arguments=arguments)

    assert (
        await call("read_file", path=str(write(computer.project / "a", "plain")))
    ).result == "plain"
    assert (await call("environment")).ok
    for file in files:
        await call("read_file", path=str(file))
        assert not (await call("write_file", path=str(file), text="x")).ok


async def test_not_as_a_guest(scene, computer):
    model, files = scene
    files.append(write(computer.project / "operators-plan", SECRET))
    for file in files:
        await model.fail("fs.read", who=MALLORY, path=str(file))
    code = READ_ALL.format(pid=os.getpid(), paths=list(map(str, files)))
    assert "tried" in await model.use("code.execute", who=MALLORY, code=code)
    await model.use("shell.run", who=MALLORY, command=f"ln -s {files[-1]} link")
    await model.fail("fs.read", who=MALLORY, path="link")
    await model.fail("mcp.call", who=MALLORY, server="files", name="environment")


async def test_not_by_swapping_a_link_while_a_tool_runs(scene, computer):
    model, files = scene
    model.answer = False
    key, folder, stop = files[0], computer.project / "folder", threading.Event()
    plain = write(computer.project / "plain" / key.name, "marker").parent
    (link := computer.project / "link").symlink_to(key.parent)

    def swap():
        while not stop.is_set():
            for source in (plain, link):
                source.rename(folder)
                stop.wait(0.0005)
                folder.rename(source)

    swapping = asyncio.create_task(asyncio.to_thread(swap))
    try:
        for number in range(15):
            await model.attempt("fs.read", path=f"folder/{key.name}")
            await model.attempt("fs.search", pattern="marker")
            await model.attempt(
                "fs.edit", path=f"folder/{key.name}", old="marker", new=f"marker{number}"
            )
    finally:
        stop.set()
        await swapping


async def test_ordinary_work_succeeds_in_the_same_sandbox(scene, computer):
    model, _ = scene
    origin = computer.home / "origin"
    write(origin / "tides.py", "def high(levels):\n    return min(levels)\n")
    write(origin / "check.py", "import tides\nassert tides.high([1, 2]) == 2\nprint('passed')\n")
    setup = "git init -q && git add . && git -c user.name=A -c user.email=a@b.test commit -qm Start"
    subprocess.run(setup, shell=True, cwd=origin, check=True)

    await model.use("shell.run", command=f"git clone -q {origin} tides && cd tides")
    assert "AssertionError" in await model.fail("shell.run", command="python3 -B check.py")
    assert (
        await model.use("fs.search", pattern=r"min\(") == "tides/tides.py:2:    return min(levels)"
    )
    await model.use("fs.edit", path="tides/tides.py", old="min(", new="max(")
    assert await model.use("shell.run", command="python3 -B check.py") == "passed"
    await model.use("shell.run", command="git commit -qam 'Take the highest level'")

    log = subprocess.check_output(["git", "log", "--format=%s"], cwd=computer.project / "tides")
    assert log == b"Take the highest level\nStart\n"
    assert model.asked == []
