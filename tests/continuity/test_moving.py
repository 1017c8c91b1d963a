"""Export, import, agents and reset."""

import shutil
from pathlib import Path

import pytest

from promus_core import OPERATOR, Chain, Config, Guest, Runtime, create_agent, restore_agent
from promus_core.chain import AGENT_NFT, ETHER
from promus_core.events import EventQueue, Terms
from promus_core.ledger import Kind, Ledger
from promus_core.locks import Locks
from promus_core.state import State
from promus_core.testing import ScriptedBrain
from promus_core.wallet import address_of, open_operator
from support.chains import rpc
from support.hosts import ALLOWANCE, PAYEE

PASSPHRASE = {"PROMUS_PASSPHRASE": "correct horse"}
GUEST = Guest("alice")


async def lived_in(**options):
    config = await create_agent(plugins=(), **options)
    async with Runtime(config, brain=ScriptedBrain("Hello."), auto_sync=False) as agent:
        await agent.ask("My first words.", session="chat")
        agent.memory.save("user/boat.md", "Halcyon.")
        agent.memory.view(GUEST).save("user/likes.md", "Tea.")
        agent.require(State).store("portable:cron").set("backup", 1)
        agent.require(State).store("cursors").set("inbox", 99)
    (workspace := config.folder.workspace(GUEST)).mkdir(parents=True, exist_ok=True)
    (workspace / "draft.txt").write_text("Draft.")
    return config


async def assert_all_is_there(config):
    brain = ScriptedBrain(lambda request: str("My first words." in repr(request)))
    async with Runtime(config, brain=brain, auto_sync=False) as agent:
        assert (await agent.ask("Again.", session="chat")).text == "True"
        assert agent.memory.search("Halcyon")[0].path == "user/boat.md"
        assert agent.memory.view(GUEST).read("user/likes.md").body == "Tea."
        assert agent.require(State).store("portable:cron").get("backup") == 1
    assert (config.folder.workspace(GUEST) / "draft.txt").read_text() == "Draft."


async def test_an_archive_brings_all_of_a_running_agent_to_another_host(
    on_devnet, promus, tmp_path, make_agent
):
    old, archive = await lived_in(settings=ALLOWANCE), tmp_path / "ada.promus"
    running = await make_agent(old, auto_sync=False)
    running.require(EventQueue).put("feed", "key", (OPERATOR, "s"), "Pay the rent.", None, Terms())
    settings = old.folder.config_file.read_text().replace("0.03", "0.05")
    old.folder.config_file.write_text(settings)  # newer than any checkpoint
    promus("export", archive, env=PASSPHRASE)
    assert archive.stat().st_mode & 0o777 == 0o600

    elsewhere = {"PROMUS_HOME": str(tmp_path / "new")}
    answer = promus.json("import", archive, "--yes", input="correct horse\n", env=elsewhere)
    new = Config.load(home=tmp_path / "new")
    assert (answer["active"], new.replace(home=old.home)) == (True, Config.load())
    await assert_all_is_there(new)
    agent = await make_agent(new, auto_sync=False)
    assert agent.require(State).host_id != running.require(State).host_id
    assert not agent.require(EventQueue).lanes()
    assert (await agent.status()).unsynced == 0
    assert (await running.sync()).conflicts == ()


async def test_export_and_import_refuse_and_leave_nothing_behind(promus, home, tmp_path):
    await lived_in(identity=False)
    archive = tmp_path / "a.promus"
    assert "PROMUS_PASSPHRASE" in promus("export", archive, code=2).stderr
    assert "8 characters" in promus.fails("export", archive, input="short")
    assert "real folder" in promus.fails("export", tmp_path / "no/a", env=PASSPHRASE)
    promus("export", archive, env=PASSPHRASE)
    assert "--force" in promus.fails("export", archive, env=PASSPHRASE)
    assert "passphrase is wrong" in promus.fails("import", archive, input="wrong horse")
    assert "another --name" in promus.fails("import", archive, "--yes", env=PASSPHRASE)
    assert "no file, folder or agent" in promus.fails("import", tmp_path / "nothing")
    assert "--network" in promus.fails("import", "promus")
    assert not list(home.glob(".tmp-*"))
    promus("import", archive, "--name", "twin", "--yes", env=PASSPHRASE)
    await assert_all_is_there(Config.load("twin"))


@pytest.mark.parametrize("has_token", [True, False])
async def test_one_command_moves_an_agent_to_a_real_network(
    on_devnet, anvil, promus, monkeypatch, has_token
):
    old = await lived_in(identity=has_token, settings=ALLOWANCE | {"sandbox": "none"})
    if has_token:
        async with Runtime(old, auto_sync=False) as agent:
            await agent.wallet.pay(PAYEE, "0.01")
    key = bytes([7 + has_token]) * 31 + b"\x01"
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", key.hex())
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    command = ("import", "promus", "--network", "anvil", "--rpc-url", anvil, "--yes")
    assert "Send ETH" in promus(*command, code=1).stderr
    rpc(anvil, "anvil_setBalance", address_of(key), hex(ETHER))
    answer = promus.json(*command)

    new = Config.load()
    assert (new.name, new.network, answer["active"]) == ("promus-anvil", "anvil", True)
    assert (new.allowances, new.sandbox, Config.load("promus")) == ((), "none", old)
    assert not has_token or new.identity.agent != old.identity.agent
    assert not list(new.folder.root.glob("keys-*"))
    async with Runtime(new, auto_sync=False) as agent:
        assert (await agent.sync()).tx is None
        assert Kind.PAYMENT not in [line.kind for line in agent.require(Ledger).lines()]
        assert agent.require(State).store("cursors").items() == {}
    await assert_all_is_there(new)
    network = {"networks": {"anvil": {"rpc_url": anvil}}}
    restored = await restore_agent(answer["ref"], name="again", settings=network)
    assert (restored.folder.memory / "user/boat.md").read_text() == "Halcyon."


async def test_agents_use_chooses_unless_the_variable_does(promus, monkeypatch):
    assert promus.json("agents", "list") == {"agents": []}
    for name in ("ada", "bob", "cy"):
        await create_agent(name, identity=False, plugins=())
    Config.load("cy").folder.config_file.write_text("oops")
    assert "promus agents use" in promus.fails("status")
    assert "Did you mean 'bob'" in promus.fails("agents", "use", "bobb")
    promus("agents", "use", "bob")
    listed = promus.json("agents", "list")["agents"]
    assert [(each["in_use"], bool(each["problem"])) for each in listed] == [
        (False, False),
        (True, False),
        (False, True),
    ]
    assert Config.load().name == "bob"
    monkeypatch.setenv("PROMUS_AGENT", "ada")
    assert Config.load().name == "ada"
    assert "only copy is here" in promus.fails("reset", "bob", "--yes")
    for name in ("bob", "cy"):
        promus("reset", name, "--yes", "--force")
    assert [each["name"] for each in promus.json("agents", "list")["agents"]] == ["ada"]


async def test_reset_drops_nothing_unsynced_and_spares_the_rest(promus, home, devnet_template):
    shutil.copytree(devnet_template, home / "devnet")
    config = await lived_in()
    spared = [home / "models/small.gguf", home / ".env", home / "agents/0xtypescript/keystore"]
    for file in spared:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert "1 memory file(s) are unsynced" in promus.fails("reset", "--yes")
    assert "no agent" in promus.fails("reset", "0xtypescript", "--yes", "--force")
    promus("sync")
    async with Locks(config.folder.locks).hold("serve"):
        assert "is running" in promus.fails("reset", "--yes", "--force")
    assert "Its wallet holds 0.9" in promus("reset", code=2).stderr
    promus("reset", "--yes")
    assert not any(map(Path.exists, (config.folder.root, config.folder.workspaces)))
    assert all(map(Path.exists, spared))
    assert not list(home.glob(".tmp-*"))
    restored = await restore_agent(config.identity.ref)
    assert (restored.folder.memory / "user/boat.md").exists()


async def test_reset_keeps_the_only_copy_and_the_only_key(make_funded_agent, promus, devnet):
    agent = await make_funded_agent(auto_sync=False)
    (devnet / "blocks").rename(devnet / "elsewhere")
    assert "its only copy is here" in promus.fails("reset", "--yes")
    (devnet / "elsewhere").rename(devnet / "blocks")
    async with open_operator(agent.config, agent.require(Chain)) as operator:
        await operator.send(AGENT_NFT.call("transferFrom", operator.address, PAYEE, 1))
    assert "holds 1 ETH: run `promus drain`" in promus.fails("reset", "--yes")
