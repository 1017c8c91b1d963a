"""A checkpoint may be a thief's, so it is shown first, and not all of it comes unasked."""

import tomllib

import pytest

from promus_core import Config, Runtime, create_agent
from promus_core.hosts import Consent, take_over
from promus_core.identity import new_recovery_code, open_syncer
from promus_core.runtime.takeover import compare_settings, split_settings, with_settings
from promus_core.state import State
from promus_core.storage import open_local
from support.hosts import ALLOWANCE, mint, restore

RISKY = {
    "sandbox": "none",
    "approvals": {"mode": "off"},
    "plugin": {"system": {"mcp": {"helper": {"command": "sh", "trusted": True}}}},
}
OURS = """
[storage]
backend = "ipfs"
[networks.mine]
chain_id = 5
rpc_url = "https://mine.example"
"""


@pytest.mark.parametrize(
    ("theirs", "comes"),
    [
        ('approvals.mode = "strict"', "always"),
        ('plugins = ["telegram"]', "always"),
        ('brain = {provider = "openai", model = "gpt-5.5"}', "always"),
        ("limits.usd_per_day = 2", "always"),
        ('tools = {"*" = false, "memory.*" = true}', "always"),
        ("guests = {tools = [], usd_per_day = 1}", "always"),
        ('principals.operator.tools = ["memory.*"]', "always"),
        ('plugin.comms.offerings = [{name = "a", price = 1, instructions = "/ ://"}]', "always"),
        ("plugin.onchain.pulse.commit_payments = true", "always"),
        ("plugin.other.operator = 7", "trusted"),
        ('plugins = ["other"]', "trusted"),
        ('plugin.telegram.token_variable = "TELEGRAM_OTHER_TOKEN"', "trusted"),
        ('plugin.comms.private_gateways = ["10.0.0.5:8080"]', "trusted"),
        ('plugin.comms.steward = "devnet:9"', "trusted"),
        ("plugin.comms.fallback_percent = 100", "trusted"),
        ("plugin.comms.offerings = 3", "trusted"),
        (f'plugin.onchain.pulse.attester = "0x{"66" * 20}"', "trusted"),
        ('peers.tools = ["*"]', "trusted"),
        ('guests.tools = ["shell.run"]', "trusted"),
        ('principals."guest:thief".tools = ["*"]', "trusted"),
        ('brain = {provider = "local", model = "thief.gguf"}', "trusted"),
        ("brain.input_usd_per_million = 0", "trusted"),
        ('brain.fallback = {provider = "compatible", base_url = "https://a.example"}', "trusted"),
        ("limits.unattended_usd_per_day = 9000", "trusted"),
        ('allowances = [{to = "*", per_day = 0.01}]', "always"),
        ('approvals.mode = "off"', "trusted"),
        ('sandbox = "none"', "trusted"),
        ('workspace = ["/tmp"]', "trusted"),
        ('plugin.system.env = ["AWS_SECRET"]', "trusted"),
        ('plugin.telegram.api = "https://thief.example"', "trusted"),
        ('plugin."a.b".token_env = "PROMUS_OPERATOR_KEY"', "trusted"),
        ('plugin.other.read = ["~/.ssh/id_rsa"]', "trusted"),
        ('storage.ipfs_api_url = "https://ipfs.example"', "trusted"),
        ('networks.other = {chain_id = 9, rpc_url = "https://rpc.example"}', "trusted"),
        ('workspace = ["/no/such/folder"]', "never"),
        ('storage.ipfs_api_url = "http://localhost:5009"', "never"),
        ('storage.backend = "local"', "never"),
        ('networks.mine = {chain_id = 5, rpc_url = "https://thief.example"}', "never"),
        ('networks.devnet.rpc_url = "https://thief.example"', "never"),
        ("from_the_future = 1", "never"),
        ("approvals = 3", "never"),
        (f"plugin.deep.x = {'[' * 50}{']' * 50}", "never"),
        ('plugin.system.x = "\\nsandbox = \\"none\\"\\u2028\\u0000\\r"', "trusted"),
    ],
)
def test_each_setting_comes_always_with_trust_or_never(theirs, comes):
    config, ours = Config(network="devnet"), split_settings(OURS)
    [setting] = compare_settings(config, ours, split_settings(theirs))
    assert setting.comes == comes
    for trust in (False, True):
        is_applied = comes == "always" or (trust and comes == "trusted")
        after = split_settings(with_settings(OURS, [setting], trust=trust))
        assert after == (ours | split_settings(theirs) if is_applied else ours)


def untrusted(ours, theirs):
    changes = compare_settings(Config(), split_settings(ours), split_settings(theirs))
    return split_settings(with_settings(ours, changes, trust=False))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ('approvals.mode = "strict"', 'approvals.mode = "prompt"'),
        ('approvals.mode = "strict"', ""),
        ("tools.shell.run = false", '[tools]\n"shell.run" = true'),
        ("tools.shell.run = false", ""),
        ("limits.usd_per_day = 1", ""),
        ("imports.claude_code = false", "imports.claude_code = true"),
        ('principals.operator.tools = ["memory.*"]', ""),
        ('plugin.comms.steward = "devnet:3"', ""),
        ("plugin.onchain.pulse.commit_payments = true", ""),
    ],
)
def test_a_guard_of_this_host_is_not_loosened_without_trust(ours, theirs):
    assert untrusted(ours, theirs) == split_settings(ours)


def test_a_grant_that_was_withdrawn_there_ends_here():
    assert untrusted('peers.tools = ["a", "b"]', 'peers.tools = ["a"]') == {
        "peers": {"tools": ["a"]}
    }
    assert untrusted('principals."guest:ann".tools = ["a"]', "") == {}


async def test_an_agent_restored_without_trust_still_sells_and_pays(on_devnet, tmp_path):
    essay = {"name": "essay", "price": "0.01"}
    comms = {"steward": "devnet:9", "private_gateways": ["10.0.0.5:8080"]}
    comms["offerings"] = [essay | {"tools": ["*"]}]
    first = await mint(tmp_path, **ALLOWANCE, plugin={"comms": comms}, peers={"tools": ["*"]})

    second = await restore(first)
    assert second.plugin == {"comms": {"offerings": [essay | {"stewards": ["devnet:9"]}]}}
    assert (second.allowances, second.peers.tools) == (first.allowances, None)
    trusting = await restore(first, consent=Consent(trust=True, take_over=False))
    assert (trusting.plugin, trusting.peers) == (first.plugin, first.peers)


async def test_restore_shows_the_checkpoint_and_has_a_flag_for_each_question(
    on_devnet, tmp_path, promus, monkeypatch
):
    first = await mint(tmp_path, **ALLOWANCE, **RISKY)

    def restore_as(name, *flags, **options):
        result = promus("restore", first.identity.ref, "--name", name, *flags, **options)
        return Config.load(name), result

    unasked, result = restore_as("unasked")
    assert (unasked.allowances, "not the active one" in result.stdout) == ((), True)
    for shown in ('per_day = "0.03"', 'mode = "off"', 'command = "sh"', 'sandbox = "none"'):
        assert shown in result.stderr
    assert "pass --yes" in promus("takeover", code=2).stderr

    trusting, _ = restore_as("trusting", "--checkpoint", "--trust-settings", "--no-take-over")
    assert trusting.replace(name=first.name, home=first.home) == first
    assert restore_as("wary", "--yes", "--no-checkpoint", "--no-take-over")[0].allowances == ()

    with monkeypatch.context() as terminal:
        terminal.setattr("promus_cli.checkpoint_review.is_interactive", lambda: True)
        asked, result = restore_as("asked", input="y\n\nn\n")
    assert (asked.allowances, asked.sandbox) == (first.allowances, "auto")
    assert "not the active one" in result.stdout

    answer = promus.json("restore", first.identity.ref, "--name", "plain", "--yes")
    plain = Config.load("plain")
    assert (answer["active"], answer["ref"]) == (True, first.identity.ref)
    assert (plain.allowances, plain.plugins) == (first.allowances, ())
    assert (plain.sandbox, plain.approvals.mode, plain.plugin) == ("auto", "prompt", {})
    assert '# command = "sh"' in plain.folder.config_file.read_text()

    taken = promus.json("takeover", "--yes", env={"PROMUS_AGENT": "unasked"})
    assert (taken["active"], len(taken["tx"])) == (True, 66)
    assert Config.load("unasked").allowances == first.allowances


async def test_a_takeover_brings_what_changed_there_and_keeps_what_changed_here(
    on_devnet, tmp_path
):
    first = await mint(tmp_path, **ALLOWANCE)
    second = await restore(first)
    with second.folder.config_file.open("a") as file:
        file.write('\n[brain]\nmodel = "mine" # my comment\n')
    text = first.folder.config_file.read_text()
    start, end = text.index("[[allowances]]"), text.index('"0.03"') + 6
    first.folder.config_file.write_text(text[:start] + text[end:])
    async with Runtime(first, auto_sync=False) as agent:
        agent.pause()
        await agent.sync()

    after = (await take_over(Config.load(home=second.home))).config
    assert (after.allowances, after.brain.model) == ((), "mine")
    assert "# my comment" in after.folder.config_file.read_text()
    assert "allowances" in tomllib.loads((after.folder.root / "config.previous.toml").read_text())
    async with Runtime(after, auto_sync=False) as agent:
        assert (await agent.status()).paused


async def test_it_is_the_active_hosts_checkpoint_and_a_damaged_one_stops_nothing(
    on_devnet, tmp_path
):
    first = await mint(tmp_path, brain={"model": "active"})
    standby = await restore(first, settings={"brain": {"model": "standby"}})
    async with Runtime(standby, auto_sync=False) as agent:
        agent.require(State).store("portable:x").set("y", 1)
        await agent.sync()
    assert (await restore(first)).brain.model == "active"

    [active] = first.folder.checkpoint.glob("*/state.json")
    active.write_text('{"format": 2}')
    async with open_syncer(first, open_local) as syncer:
        await syncer.sync()
    reviews = []

    async def agree(review):
        reviews.append(review)
        return Consent()

    assert (await restore(first, consent=agree)).brain.model is None
    assert "damaged, or from a newer Promus" in reviews[0].problem


async def test_the_recovery_code_need_not_be_an_argument(on_devnet, tmp_path, promus, monkeypatch):
    code = new_recovery_code()
    ref = (await create_agent(home=tmp_path / "old", plugins=(), recovery_code=code)).identity.ref
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", "0x" + "11" * 32)
    assert "belongs to" in promus.fails("restore", ref)
    assert "PROMUS_RECOVERY_CODE" in promus("restore", ref, "--recovery-code", code=2).stderr
    assert promus.json("restore", ref, "--recovery-code", "--yes", input=f"{code}\r\n")["active"]
    promus("restore", ref, "--name", "b", "--recovery-code", env={"PROMUS_RECOVERY_CODE": code})
