"""What users install, in clean environments outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from promus_core.testing import call
from support.agents import bytes_under
from support.programs import REPOSITORY

pytestmark = [pytest.mark.packaging, pytest.mark.timeout(1200)]

UV = Path(sys.executable).with_name("uv")
PINS = ["-c", REPOSITORY / "constraints.txt"]
PLUGINS = ["system", "onchain", "comms", "telegram"]

TURN = """
import asyncio, sys
from importlib.util import find_spec
from promus_core import Runtime, create_agent
from promus_core.testing import ScriptedBrain, call

async def main():
    plugins = sys.argv[1:]
    installed = [n for n in %r if find_spec(f"promus_plugin_{n}")]
    assert installed == plugins and not find_spec("promus_cli"), installed
    brain = ScriptedBrain(call("memory.save", path="user/a.md", content="Hello."), "done")
    async with Runtime(await create_agent(plugins=plugins), brain=brain) as agent:
        await agent.ask("go")
        assert agent.plugin_problems == {}
        print((await agent.sync()).changed)

asyncio.run(main())
"""


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The release's wheels, by the name of the package in each."""
    folder = tmp_path_factory.mktemp("dist")
    run("make", "dist", f"DIST={folder}", cwd=REPOSITORY)
    return {wheel.name.partition("-")[0]: wheel for wheel in folder.glob("*.whl")}


def environment(folder, *packages):
    run(UV, "venv", "--quiet", "--python", sys.executable, folder)
    run(UV, "pip", "install", "--quiet", "--python", folder / "bin/python", *PINS, *packages)
    return folder / "bin"


def test_each_wheel_holds_every_file_of_its_package(wheels):
    assert len(wheels) == 7
    for package in wheels.keys() - {"promus_agent"}:
        tracked = run("git", "ls-files", package, cwd=REPOSITORY / "src").split()
        wanted = set(tracked) - {f"{package}/pyproject.toml", f"{package}/LICENSE"}
        assert f"{package}/py.typed" in wanted
        assert wanted <= set(zipfile.ZipFile(wheels[package]).namelist())
    with zipfile.ZipFile(wheels["promus_agent"]) as root:
        [metadata] = [root.read(name) for name in root.namelist() if name.endswith("METADATA")]
    assert b"Requires-Dist: promus-core==" in metadata


@pytest.mark.parametrize("plugins", [[], *([name] for name in PLUGINS)], ids=str)
def test_the_core_runs_alone_and_with_each_single_plugin(wheels, tmp_path, plugins):
    packages = [wheels["promus_core"], *(wheels[f"promus_plugin_{name}"] for name in plugins)]
    python = environment(tmp_path / "env", *packages) / "python"
    assert run(python, "-c", TURN % PLUGINS, *plugins) == "1\n"


def test_the_tutorials_plugin_works_as_a_distribution_of_its_own(wheels, tmp_path, home, claude):
    tutorial = REPOSITORY / "examples/promus-tides"
    run(UV, "build", "--quiet", "--wheel", "--no-config", "--out-dir", tmp_path / "dist", tutorial)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    ours = [wheels["promus_core"], wheels["promus_cli"]]
    programs = environment(tmp_path / "env", *ours, wheel, "pytest", "pytest-asyncio")
    promus = programs / "promus"
    options = ["-o", "pythonpath=", "-p", "no:cacheprovider"]
    assert "3 passed" in run(programs / "pytest", *options, tutorial)

    ref = json.loads(run(promus, "init", "--yes", "--json"))["ref"]
    run(promus, "plugins", "enable", "tides")
    config = home / "agents/promus/config.toml"
    settings = config.read_text().replace('backend = "local"', 'backend = "logbook"')
    config.write_text(f"{settings}\n[plugin.tides]\nstations = {{ dover = 1798848000 }}\n")
    claude.script = [call("tides.next", station="dover"), lambda seen: seen.results[0]]
    assert run(promus, "tides") == f"dover: {run(promus, 'ask', 'Tide?', input='')}"
    run(promus, "memory", "save", "user/boat.md", input="Moored at Dover.")
    run(promus, "sync")
    assert json.loads(run(promus, "status", "--json"))["store"].endswith("logbook.db")
    assert "Moored at Dover." in run(promus, "inspect", ref)
    absent = subprocess.run([promus, "mcp", "list"], capture_output=True, text=True)
    assert absent.stderr == "Error: This command needs promus-plugin-system. Install it.\n"


@pytest.fixture(scope="module")
def installed_from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--quiet", "--no-compile", *PINS, f"git+file://{REPOSITORY}")
    return folder / "bin/promus"


def test_an_agent_installed_by_pip_from_git_comes_back_on_another_machine(
    installed_from_git, network, request, claude, tmp_path, monkeypatch
):
    def promus(*arguments):
        return json.loads(run(installed_from_git, *arguments, "--json", input=""))

    if network == "anvil":
        kubo = request.getfixturevalue("kubo")
        monkeypatch.setenv("PROMUS_IPFS_API_URL", kubo.api_url)
    stored = kubo.repo if network == "anvil" else Path(os.environ["PROMUS_DEVNET"])
    note = call("memory.save", path="user/walrus.md", content="The walrus is called Ishmael.")
    claude.script = [note, "Noted.", call("memory.search", query="walrus"), lambda s: s.results[0]]

    ref = promus("init", "--yes", "--network", network)["ref"]
    promus("ask", "Remember my walrus.")
    promus("sync")
    monkeypatch.setenv("PROMUS_HOME", str(tmp_path / "second"))
    promus("restore", ref, "--yes")

    assert "Ishmael" in promus("ask", "What is it called?")["text"]
    published = bytes_under(stored)
    assert len(published) > 2000
    assert not [word for word in (b"Ishmael", b"walrus", b"persona") if word in published]
