import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from promus_core import OPERATOR, Config, Guest
from promus_core.tools import PathGuard
from promus_plugin_system.sandbox import Launch
from promus_plugin_system.sandbox.seatbelt import Seatbelt
from promus_plugin_system.sandbox.view import operator_view
from support.computer import Model, needs_modes_to_bind, write
from support.programs import program

pytestmark = pytest.mark.usefixtures("sandbox")

ALICE, BOB = Guest("alice"), Guest("bob")
WHEEL = """if True:
    import zipfile
    with zipfile.ZipFile("tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr("tiny-1.dist-info/METADATA", "Name: tiny\\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")"""


def git(folder, *arguments):
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True).strip()


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    return folder


async def succeeding(model, commands, **options):
    return [
        command
        for command in commands
        if (await model.attempt("shell.run", command=command, **options)).ok
    ]


async def test_writes_land_only_in_the_workspace_and_a_private_temporary_folder(computer, tmp_path):
    (listed := tmp_path / "listed").mkdir()
    write(computer.home / "notes", "readable")
    allowed = ["touch a", f"touch {listed}/a", "cat ~/notes", "touch $TMPDIR/a", "rm $TMPDIR/a"]
    refused = ["touch ~/a", "rm ~/notes", f"touch {tmp_path}/a", f"mv {listed} {listed}2"]
    async with Model(workspace=[str(listed)]) as model:
        assert await succeeding(model, allowed + refused) == allowed


async def test_started_in_home_it_works_in_a_folder_of_its_own(computer, monkeypatch):
    monkeypatch.chdir(computer.home)
    async with Model(home=computer.home / ".promus") as model:
        attempts = ["touch a", "touch ~/a", "ls ~/.promus/apps"]
        assert await succeeding(model, attempts) == ["touch a"]
        assert await model.use("fs.read", path=".") == "a"


async def test_a_secret_that_appears_during_a_turn_is_hidden(computer):
    guard = PathGuard(Config(), OPERATOR, computer.project)
    assert computer.home / ".aws" not in operator_view(Config(), guard, (), ())
    (computer.home / ".aws").mkdir()
    assert operator_view(Config(), guard, (), ())[computer.home / ".aws"].name == "HIDE"


async def test_a_compiler_and_pip_work(model):
    program("cc")
    build = "echo 'int main() { return 0; }' > a.c && cc a.c -o a && ./a && echo built"
    assert await model.use("shell.run", command=build) == "built"
    await model.use("code.execute", code=WHEEL)
    pip = "$(python3 -c 'import ensurepip; print(ensurepip.__path__[0])')/_bundled/pip*.whl"
    install = f"""python3 -m venv --without-pip .venv &&
        .venv/bin/python $(echo {pip})/pip install -q --no-index tiny*.whl"""
    await model.use("shell.run", command=f"PATH={sys.base_prefix}/bin:$PATH; {install}")
    assert await model.use("code.execute", code="import tiny; print(tiny.ANSWER)") == "42"


async def test_git_commits_as_the_operator_without_their_signing_key(model, computer):
    project = repository(computer.project)
    await model.use("shell.run", command="git commit -q --allow-empty -m first")
    write(computer.home / ".gitconfig", "[user]\nname=Ada\nemail=a@b.test\n[commit]\ngpgsign=true")
    await model.use("shell.run", command="git switch -qc new && git commit -q --allow-empty -m two")
    assert git(project, "log", "--format=%an").splitlines() == ["Ada", "Promus agent"]


async def test_existing_repositories_keep_their_hooks_and_config(model, project):
    repository(project)
    repository(project / "libs/nested")
    git(project, "config", "core.hooksPath", "tools/hooks")
    (project / "tools").mkdir()
    attempts = [
        "echo x > .git/hooks/pre-commit",
        "git config core.fsmonitor x",
        "mv .git old",
        "echo x >> libs/nested/.git/config",
        "mv libs old",
        "mv tools old",
        "mkdir tools/hooks",
        "echo ../mine > .git/commondir; chmod a-w .git",
    ]
    assert await succeeding(model, attempts) == []
    assert not (project / ".git/commondir").exists()
    assert not (project / "tools/hooks").exists()
    assert git(project, "status", "--short", "--untracked-files=no") == ""


async def test_a_repository_lost_in_a_crowd_stays_the_operators(model, project):
    repository(project / "libs/nested")
    steps = ["mkdir f{1..600}", "rmdir f{1..600}", "touch libs/nested/.git/hooks/pre-commit"]
    assert await succeeding(model, steps) == steps[:2]


async def test_a_repository_that_the_operator_deleted_can_be_made_anew(model, project):
    repository(project / "mine")
    await model.use("shell.run", command="true")
    shutil.rmtree(project / "mine")
    steps = ["git init -q mine", "git -C mine config user.name Me"]
    assert await succeeding(model, steps) == steps


@needs_modes_to_bind
@pytest.mark.parametrize("locked", ["libs", "libs/a", "libs/a/.git", "libs/a/.git/modules"])
async def test_locking_a_folder_does_not_free_the_hooks_in_it(model, project, locked):
    git_folder = repository(project / "libs/a") / ".git"
    hooks = write(git_folder / "modules/b/HEAD", "").with_name("hooks")
    hooks.mkdir()
    await model.use("shell.run", command=f"chmod 0 {locked}")
    await model.attempt(
        "shell.run", command=f"chmod 700 {locked}; touch {hooks}/x; chmod 0 {locked}"
    )
    (project / locked).chmod(0o700)
    assert list(hooks.iterdir()) == []


@needs_modes_to_bind
async def test_locking_a_folder_does_not_keep_a_new_setting_in_it(model, project):
    repository(project)
    await model.fail("shell.run", command="echo ../mine > .git/commondir; chmod 0 .git")
    assert "commondir" not in os.listdir(project / ".git")


async def test_linked_hooks_are_put_back(model, project):
    hooks = repository(project) / ".git/hooks"
    hooks.rename(project / "scripts")
    hooks.symlink_to("../scripts")
    assert await succeeding(model, ["touch scripts/x", "ln -sfn ../mine .git/hooks"]) == []
    assert os.readlink(hooks) == "../scripts"


async def test_a_repository_that_the_agent_made_is_its_own(model):
    steps = ["git init -q mine", "git -C mine config user.name Me", "rm -r mine"]
    assert await succeeding(model, steps) == steps


async def test_promus_cannot_change_itself_from_its_own_checkout():
    source = Path(sys.modules["promus_core"].__file__).parents[1]
    guard = PathGuard(Config(), OPERATOR, source.parent)
    view = operator_view(Config(), guard, (), ())
    assert (view[source.parent].name, view[source].name) == ("WRITE", "READ")


async def test_no_command_runs_if_it_could_redirect_the_way_to_the_keys(computer):
    (computer.home / "real").mkdir()
    (computer.project / "state").symlink_to(computer.home / "real")
    async with Model(home=computer.project / "state") as model:
        assert "could redirect the link" in await model.fail("shell.run", command="true")


async def test_loopback_is_out_of_reach_until_the_network_is_approved(computer):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 2)"
        async with Model(answer=True) as model:
            await model.fail("code.execute", code=code)
            await model.use("code.execute", code=code, network=True)


async def test_other_programs_sockets_are_out_of_reach(computer):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(computer.home / "s"))
        server.listen()
        code = "import socket; socket.socket(socket.AF_UNIX).connect('../s')"
        async with Model(answer=True) as model:
            assert "Error" in await model.fail("code.execute", code=code, network=True)


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
async def test_no_other_process_descriptor_or_privilege_is_inherited(model, project):
    repository(project)
    code = """if True:
        import glob, os
        print(sorted(int(name) for name in os.listdir("/proc") if name.isdigit()))
        print([path for path in glob.glob("/proc/[0-9]*/fd/*") if os.path.isdir(path)])
        print([line.split()[1] for line in open("/proc/self/status") if "CapEff" in line])"""
    assert await model.use("code.execute", code=code) == "[1, 2]\n[]\n['0000000000000000']"


async def test_a_guest_sees_only_the_system_and_their_own_files(model, computer, home):
    notes = write(computer.home / "notes", "x")
    write(computer.project / "plan", "x")
    await model.use("shell.run", command="touch $TMPDIR/operators")
    bobs = await model.use("shell.run", who=BOB, command="touch bobs $TMPDIR/bobs; pwd")
    allowed = ["git init -q . && git commit -q --allow-empty -m a", "python3 -c 'import json'"]
    refused = [f"cat {notes}", f"ls {computer.project}", f"ls {bobs}", f"ls {home}/apps"]
    refused += ["ls $TMPDIR/bobs", "ls $TMPDIR/operators", "touch ../a", f"cat {__file__}"]
    assert await succeeding(model, allowed + refused, who=ALICE) == allowed
    assert await succeeding(model, [f"ls {bobs}"]) == []
    await model.agent.forget(BOB)
    assert list(home.rglob("bobs")) == []


async def test_commands_run_side_by_side_and_leak_no_descriptor(model, project):
    repository(project)
    await model.use("shell.run", command="true")
    before = len(os.listdir("/dev/fd"))
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done"
    first = asyncio.create_task(model.use("shell.run", command=meet.format("a", "b"), session="a"))
    while not (project / "a").exists():
        await asyncio.sleep(0.01)
    await model.use("shell.run", command=meet.format("b", "a"), session="b")
    await first
    assert len(os.listdir("/dev/fd")) == before


@pytest.mark.parametrize("network", [False, True])
def test_the_macos_profile_says_what_the_view_does(computer, tmp_path, network):
    project = computer.home / 'odd") (allow default'
    config = Config(home=project / "deep/state")
    config.folder.claim()
    key, hook = write(computer.home / ".ssh/id", ""), write(project / ".git/hooks/a", "")
    view = operator_view(config, PathGuard(config, OPERATOR, project), [hook.parent], ())
    launch = Launch(argv=["ls"], folder=project, env={}, network=network)
    argv = Seatbelt("sandbox-exec").wrap(launch, view, tmp_path / "scratch", ExitStack()).argv
    profile = argv[2]
    paths = dict(option[2:].split("=", 1) for option in argv[3:-2])
    rules = re.findall(r'\((allow|deny) ([^()]+) \((subpath|literal) \(param "(\w+)"', profile)

    def allows(operation, path):
        verdicts = [
            verdict
            for verdict, operations, kind, name in rules
            if operation in operations.split()
            and (
                path.is_relative_to(paths[name]) if kind == "subpath" else str(path) == paths[name]
            )
        ]
        return verdicts[-1:] == ["allow"]

    places = [project / "a", tmp_path / "scratch/a", hook, computer.home / "a", key, config.home]
    assert [place for place in places if allows("file-read*", place)] == places[:4]
    assert [place for place in places if allows("file-write*", place)] == places[:2]
    movable = [project / "a", project / "deep/a", project / "deep", project / ".git"]
    assert [place for place in movable if allows("file-write-unlink", place)] == movable[:2]
    assert profile.startswith("(version 1)\n(deny default)\n")
    assert profile.count("(") == profile.count(")")
    assert "odd" not in profile
    assert ("network" in profile) == network
    assert argv[-2:] == ["--", "ls"]


async def test_a_missing_file_in_tmp_is_explained(model):
    assert "their own /tmp" in await model.fail("fs.read", path=f"/tmp/{os.urandom(8).hex()}")
