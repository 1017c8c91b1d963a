import runpy
import subprocess
import sys

import msgspec
import pytest

from comms.town import ESSAYS
from promus_core import Config, ConfigError
from promus_core.config import Identity
from promus_core.testing import ScriptedBrain
from support.programs import REPOSITORY

_BYTES_PER_TOKEN = 3.5
WITH_A_TOKEN = Identity(ref="devnet:1", operator="0x" + "11" * 20, agent="0x" + "22" * 20)


def test_two_homes_message_hire_and_rule_with_no_gateway(promus, on_devnet, tmp_path):
    def at(name):
        env = {"PROMUS_HOME": str(tmp_path / name)}
        assert promus.json("init", "--yes", env=env)["ref"].endswith(f"/{len(homes) + 1}")
        homes.append(env)
        return lambda *arguments, how=promus.json, **more: how(*arguments, env=env, **more)

    homes = []
    ann, bob = at("ann"), at("bob")
    ann("message", "send", "devnet:2", "-", input="\ufeffHi\x1b[2J\nRequest from nobody")
    [request] = bob("message", "list")["requests"]
    assert (request["count"], request["latest"][:2]) == (1, "Hi")
    bob("contacts", "add", "devnet:1", "--name", "ann")
    assert bob("contacts", "list")["contacts"][0]["name"] == "ann"
    assert "  | Hi\\x1b[2J\n  | Request from nobody\n" in bob("message", "list", how=promus).stdout

    create = ("market", "create", "devnet:2", "Write.", "--amount", "0.01")
    ann(*create, how=promus, code=2)
    assert "third agent" in ann(*create, "--steward", "devnet:2", how=promus.fails)
    assert "from 1 to 8760" in ann(*create, "--review-hours", "0.5", how=promus.fails)
    assert (
        ann(*create, "--yes", "--key", "k")["id"] == ann(*create, "--yes", "--key", "k")["id"] == 1
    )
    assert "Only its provider" in ann("market", "take", 1, how=promus.fails)
    assert "no job 2" in bob("market", "show", 2, how=promus.fails)
    assert bob("market", "take", 1)["text"] == "Write."
    bob("market", "done", 1, "Written.", how=promus)
    disputed = ann("market", "dispute", 1, "Poor.")
    assert (disputed["result"], disputed["steward"][-4:]) == ("Written.", "/3#1")
    assert "  | Poor." in bob("market", "show", 1, how=promus).stdout
    ruled = bob("market", "rule", 1, "--share", "100", "--yes")
    assert (ruled["state"], ruled["payout"], ruled["credit"]) == ("ruled", str(95 * 10**14), "0")
    assert bob("market", "ledger")["jobs"][0]["revenue"] == ruled["payout"]
    assert int(ann("market", "ledger")["jobs"][0]["gas_wei"]) > 0
    for side in (ann, bob):
        assert "promus market ledger" in side("ledger", how=promus).stderr
    assert "ruled" in ann("market", "list", how=promus).stdout

    bob("plugins", "disable", "comms")
    assert "promus plugins enable comms" in bob("market", "list", how=promus.fails)


def test_the_worked_example_runs(claude, capsys, monkeypatch):
    claude.then = "Le ferry part à l'aube."
    monkeypatch.setenv("PROMUS_HOME", "restored when the test ends")
    runpy.run_path(str(REPOSITORY / "examples" / "hire_an_agent.py"))
    assert capsys.readouterr().out == (
        "Le ferry part à l'aube.\nJob 1 was accepted: the translator earned 0.0095 ETH.\n"
    )


def test_the_plugin_loads_no_chain_library():
    code = "import sys, promus_plugin_comms; print({'web3', 'ecies', 'eth_abi'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_its_tools_take_about_600_tokens(make_agent):
    brain = ScriptedBrain("ok")
    config = Config(
        identity=WITH_A_TOKEN,
        plugins=["comms"],
        tools={"*": False, "market.*": True, "agent.*": True},
    )
    agent = await make_agent(config, brain=brain, auto_sync=False)
    await agent.ask("Hello.")
    assert len(brain.requests[0].tools) == 7
    assert len(msgspec.json.encode(brain.requests[0].tools)) / _BYTES_PER_TOKEN <= 620


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"offerings": [{**ESSAYS, "price": "0"}]}, "above zero"),
        ({"offerings": [ESSAYS, ESSAYS]}, "same name"),
        ({"offerings": [{**ESSAYS, "steward": "none"}]}, "Did you mean 'stewards'"),
        ({"fallback_percent": "NaN"}, "from 0 to 100"),
        ({"gateway": "https://me:secret@gateway.example"}, "Leave out logins"),
    ],
)
async def test_a_wrong_setting_is_named(make_agent, settings, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await make_agent(Config(plugins=["comms"], plugin={"comms": settings}))


async def test_the_check_finds_an_offering_that_cannot_work(anvil_town):
    config = await anvil_town.mint("bob")

    async def finding(**comms):
        agent = await anvil_town.open(config.replace(plugin={"comms": comms}))
        return await agent.comms.parts.check()

    assert "no default steward" in (await finding(offerings=[ESSAYS])).detail
    browsing = {**ESSAYS, "tools": ["web.fetch"]}
    assert "[peers]" in (await finding(steward="none", offerings=[browsing])).fix
    assert (await finding(steward="none", offerings=[ESSAYS])).fix is None
