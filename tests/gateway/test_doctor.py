"""Each fault is found, and comes with its fix."""

import json
import shutil

import pytest

from promus_core import Config, Finding, create_agent, hookimpl
from promus_core.doctor import diagnose
from promus_core.testing import ScriptedBrain


async def fixes(config, **options):
    findings = await diagnose(config, brain=ScriptedBrain("OK"), **options)
    return {name: finding.fix for name, finding in findings.items() if finding.fix}


@pytest.fixture
async def minted(devnet, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return await create_agent("pax", plugins=())


async def test_each_fault_of_an_agent_with_a_token_is_found_alone(minted, promus, devnet):
    assert await fixes(minted) == {}
    minted.folder.keys_file.chmod(0o644)
    assert await fixes(minted) == {"privacy": f"Run `chmod go= {minted.folder.keys_file}`."}
    minted.folder.keys_file.chmod(0o600)
    promus("drain", "--yes")
    assert await fixes(minted) == {"balance": "Run `promus topup`."}
    shutil.rmtree(devnet / "blocks")
    assert "promus verify" in (await fixes(minted))["storage"]
    minted.folder.keys_file.unlink()
    assert (await fixes(minted))["keys"] == f"Run `promus restore {minted.identity.ref}`."


async def test_keys_that_another_host_replaced_are_found(minted, promus):
    saved = {
        file: file.read_bytes() for file in (minted.folder.keys_file, minted.folder.config_file)
    }
    promus("keys", "rotate", "--yes")
    for file, content in saved.items():
        file.write_bytes(content)
    assert "promus restore" in (await fixes(minted))["writer role"]


async def test_an_endpoint_of_another_chain_is_found(minted, anvil, monkeypatch):
    monkeypatch.setenv("PROMUS_RPC_URL", anvil)
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    failed = await fixes(minted.replace(network="anvil"), ask_model=False)
    assert failed["chain id"] == "Correct `network` in config.toml."


async def test_a_plugins_checks_are_run_and_cannot_hide_the_rest():
    class Tides:
        @hookimpl
        def register_checks(self, checks):
            async def station(_ctx):
                return Finding("No station is set.", "Set plugin.tides.station.")

            async def broken(_ctx):
                raise KeyError("x")

            checks.add("broken", broken)
            checks.add("station", station)

    assert await fixes(Config(), plugins=[Tides()]) == {
        "tides: broken": "Report this to its author.",
        "tides: station": "Set plugin.tides.station.",
    }


def test_the_command_reports_the_model_the_sandbox_plugins_and_the_config(promus, config, claude):
    claude.then = "OK"
    assert "answers" in promus("doctor").stdout
    config.folder.config_file.write_text('plugins = ["system", "gone"]\nsandbox = "none"\n')
    report = promus("doctor", "--json", env={"ANTHROPIC_API_KEY": "revoked"}, code=1)
    failed = {c["name"]: c["fix"] for c in json.loads(report.stdout)["checks"] if not c["ok"]}
    assert failed.keys() == {"plugins", "model", "system: sandbox"}
    assert failed["model"] == "Check ANTHROPIC_API_KEY."
    config.folder.config_file.write_text("[brian]\n")
    assert "Fix: Did you mean 'brain'" in promus("doctor", code=1).stdout
