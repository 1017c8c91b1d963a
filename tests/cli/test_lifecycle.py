"""The commands that make, sync and restore an agent."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from promus_cli.catalog import COMMANDS
from promus_core.testing import call
from support.programs import free_port

NOTE = call("memory.save", path="user/walrus.md", content="The walrus is called Ishmael.")


@pytest.fixture
def stored_network(network, request, monkeypatch):
    if network == "anvil":
        monkeypatch.setenv("PROMUS_IPFS_API_URL", request.getfixturevalue("kubo").api_url)
    return network


def test_a_note_that_the_model_saved_comes_back_in_an_empty_home(
    stored_network, promus, claude, home
):
    made = promus.json("init", "--yes", "--network", stored_network)
    claude.script = [NOTE, "Noted."]
    assert promus("ask", "Remember my walrus.").stdout == "Noted.\n"
    status = promus.json("status")
    assert {key: status[key] for key in ("ref", "agent", "operator")}.items() <= made.items()
    assert (status["unsynced"], int(status["balance_wei"]) > 0) == (0, True)
    idle = promus.json("sync")
    assert (idle["changed"], idle["bytes_uploaded"], idle["tx"]) == (0, 0, None)

    shutil.rmtree(home)
    assert promus.json("restore", made["ref"], "--yes")["agent"] == made["agent"]
    assert "Ishmael" in promus("memory", "show", "user/walrus.md").stdout
    assert "memory.save" in promus("logs").stdout
    assert "Ishmael" in promus("inspect", "--slot", "user").stdout
    assert "Ishmael" not in promus("inspect", "--raw").stdout


def test_init_prints_the_restore_command_and_status_says_where_the_only_copy_is(on_devnet, promus):
    printed = promus("init", "--yes").stdout
    assert f"promus restore {promus.json('status')['ref']}" in printed
    status = promus("status").stdout
    assert "only copy of this agent is on this machine" in status
    assert 'approvals.mode = "prompt"' in status


def test_a_second_init_mints_nothing(on_devnet, promus):
    first = promus.json("init", "--yes")
    assert "already exists" in promus.fails("init", "--yes")
    assert promus.json("init", "--resume")["ref"] == first["ref"]
    assert promus.json("init", "--yes", "--name", "other")["ref"].endswith("/2")


def test_an_init_that_failed_resumes_on_its_network(on_anvil, kubo, promus, monkeypatch):
    monkeypatch.setenv("PROMUS_IPFS_API_URL", f"http://127.0.0.1:{free_port()}")
    failure = promus("init", "--yes", "--network", "anvil", "--name", "pax", code=1).stderr
    assert "PROMUS_IPFS_API_URL" in failure.splitlines()[-1]
    assert "promus init" in promus.fails("status")
    monkeypatch.setenv("PROMUS_IPFS_API_URL", kubo.api_url)
    made = promus.json("init", "--resume", "--yes")
    assert (made["name"], made["network"]) == ("pax", "anvil")


def test_an_agent_with_no_identity_thinks_and_says_why_it_cannot_sync(promus, claude):
    assert promus.json("init", "--no-identity")["ref"] is None
    claude.script = [NOTE, "Noted."]
    promus("ask", "Remember.")
    assert "no token" in promus.fails("sync")
    assert "only copy" in promus("status").stdout


def test_the_chain_being_down_or_wrong_loses_nothing(on_devnet, anvil, promus, claude):
    promus("init", "--yes")
    down = {"PROMUS_RPC_URL": f"http://127.0.0.1:{free_port()}/v2/Zx81kQpLmN4vB7cD2eF9gH3j"}
    claude.script = [NOTE, "Noted."]
    asked = promus("ask", "Remember.", env=down)
    assert (asked.stdout, "not synced" in asked.stderr) == ("Noted.\n", True)
    status = promus.json("status", env=down)
    assert (status["unsynced"], status["balance_wei"]) == (1, None)
    assert "Zx81" not in promus.fails("sync", env=down) + json.dumps(status) + asked.stderr
    assert "31337" in promus.fails("sync", env={"PROMUS_RPC_URL": anvil})
    assert promus.json("sync")["changed"] == 1
    assert promus.json("status")["notices"] == []


def test_restore_refuses_what_it_should_and_loses_nothing(on_devnet, promus, tmp_path):
    ref = promus.json("init", "--yes")["ref"]
    elsewhere = {"PROMUS_HOME": str(tmp_path / "elsewhere")}
    stranger = {**elsewhere, "PROMUS_OPERATOR_KEY": "11" * 32}
    assert "belongs to" in promus.fails("restore", ref, "--yes", env=stranger)
    assert "not an agent's reference" in promus.fails("restore", "agent-1", "--yes", env=elsewhere)
    assert "no agent" in promus.fails("restore", "devnet:99", "--yes", env=elsewhere)
    promus("memory", "save", "user/a.md", input="Unsynced.")
    assert "unsynced" in promus.fails("restore", ref, "--yes")
    assert "Unsynced." in promus("memory", "show", "user/a.md").stdout


def test_the_typescript_promuss_folder_is_never_overwritten(on_devnet, promus, home):
    (home / "agents/promus").mkdir(parents=True)
    (home / "agents/promus/keystore.json").write_text("theirs")
    assert "did not write" in promus.fails("init", "--yes")
    assert os.listdir(home / "agents/promus") == ["keystore.json"]


def test_the_demo_keeps_to_its_own_folder_and_says_that_its_brain_is_scripted(promus, home):
    result = promus("demo", "--json", env={"PROMUS_RPC_URL": f"http://127.0.0.1:{free_port()}"})
    facts = json.loads(result.stdout)
    assert facts["told"] in facts["answer"]
    assert "scripted brain" in result.stderr
    assert not home.exists()


LOADED = """
import sys
from promus_cli import main
try:
    main()
finally:
    print(*sorted({name.partition(".")[0] for name in sys.modules}), file=sys.stderr)
"""


def libraries_loaded_by(*arguments):
    command = [sys.executable, "-c", LOADED, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, input="", check=True)
    return set(result.stderr.split())


def test_ask_loads_no_chain_library_unless_it_has_something_to_sync(on_devnet, promus, claude):
    promus("init", "--yes")
    claude.script = [call("memory.search", query="x"), "Nothing.", NOTE, "Noted."]
    heavy = {"web3", "eth", "eth_account", "eth_abi", "eth_utils", "ecies", "Crypto", "mcp"}
    assert libraries_loaded_by("ask", "Hello") & heavy == set()
    assert "eth_account" in libraries_loaded_by("ask", "Remember")


def test_help_loads_nothing_of_the_core():
    assert "promus_core" not in libraries_loaded_by("--help")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(promus, command):
    assert f"promus {command}" in promus(command, "--help").stdout
