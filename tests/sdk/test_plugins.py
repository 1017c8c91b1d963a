import os
import subprocess
import sys

import attrs
import pytest

from promus_core import (
    BrainConfig,
    Config,
    ConfigError,
    Effect,
    Guest,
    PluginError,
    ToolContext,
    ToolError,
    hookimpl,
    list_plugins,
)
from promus_core.testing import ScriptedBrain, call

GOOD = """
    async def ping() -> str:
        return "pong"

    @hookimpl
    def register_tools(tools):
        tools.add(ping, name="shared.ping", effect=Effect.READ)
"""
COMMAND = """
    import click

    @hookimpl
    def register_commands(commands):
        commands.add(click.Command("wave", callback=lambda: click.echo("o/")))
"""


class Counter:
    """A service that one plugin offers and another uses."""

    def __init__(self, start):
        self.value, self.closed, self.forgotten = start, False, []

    def forget(self, principal):
        self.forgotten.append(principal)

    async def aclose(self):
        self.closed = True


class Kit:
    """A plugin whose one tool runs the given function."""

    @attrs.frozen
    class Settings:
        start: int = 0

    def __init__(self, name, work, offers_counter=False):
        self.name, self.work, self.offers_counter = name, work, offers_counter

    @hookimpl
    def register_tools(self, tools):
        def use(ctx: ToolContext) -> object:
            return self.work(ctx)

        tools.add(use, name=f"{self.name}.use", effect=Effect.READ)

    @hookimpl
    def register_services(self, services):
        if self.offers_counter:
            services.add(Counter, lambda ctx: Counter(ctx.settings.start))


async def use(make_agent, *kits, config=None, **options):
    brain = ScriptedBrain(*(call(f"{kit.name}.use") for kit in kits), "done")
    agent = await make_agent(config, plugins=kits, brain=brain, **options)
    await agent.ask("go")
    return agent, brain.results


async def test_an_installed_plugin_is_listed_but_not_imported_until_enabled(
    install_plugin, make_agent
):
    install_plugin("good", GOOD)
    assert ("good", False) in [(each.name, each.enabled) for each in list_plugins(Config())]
    await make_agent()
    assert "promus_good" not in sys.modules
    brain = ScriptedBrain(call("shared.ping"), "done")
    await (await make_agent(Config(plugins=["good"]), brain=brain)).ask("go")
    assert brain.results == ["pong"]


@pytest.mark.parametrize(
    ("source", "needs", "words"),
    [
        ("import no_such_module", "promus-core", "ModuleNotFoundError"),
        ("raise SystemExit(2)", "promus-core", "SystemExit"),
        (GOOD + "\n    @hookimpl\n    def register_skills(): 1 / 0", "x", "ZeroDivisionError"),
        (GOOD + "\n    @hookimpl\n    def register_tool(tools): ...", "x", "register_tool"),
        (GOOD + "\n    @hookimpl\n    def register_skills(what): ...", "x", "what"),
        (GOOD + "\n    @hookimpl\n    async def register_skills(): ...", "x", "plain def"),
        (GOOD, "promus_core>=7,<8", "needs promus-core<8,>=7, and this is 0."),
    ],
)
async def test_a_broken_plugin_is_rolled_back_and_named(
    install_plugin, make_agent, caplog, source, needs, words
):
    install_plugin("broken", source, needs=needs)
    install_plugin("good", GOOD)  # which claims the same tool name, once the other is gone
    brain = ScriptedBrain(call("shared.ping"), "done")
    agent = await make_agent(Config(plugins=["broken", "good", "absent"]), brain=brain)
    await agent.ask("go")
    assert brain.results == ["pong"]
    assert list(agent.plugin_problems) == ["broken", "absent"]
    assert words in agent.plugin_problems["broken"]
    assert "The plugin broken was left out" in caplog.text
    assert agent.plugin_problems["broken"] in (await agent.status()).problems


async def test_two_plugins_that_claim_one_tool_are_an_error(install_plugin, make_agent):
    install_plugin("one", GOOD)
    install_plugin("two", GOOD)
    with pytest.raises(PluginError, match=r"Both one and two offer a tool named shared\.ping"):
        await make_agent(plugins=["one", "two"])


async def test_a_name_that_two_distributions_claim_loads_neither(install_plugin, make_agent):
    install_plugin("system", GOOD, distribution="imposter")
    agent = await make_agent(Config(plugins=["system"]))
    assert "Uninstall one" in agent.plugin_problems["system"]
    assert "imposter" not in sys.modules


async def test_a_misspelled_name_in_code_is_an_error(make_agent):
    with pytest.raises(PluginError, match="Did you mean 'system'"):
        await make_agent(plugins=["sytem"])


async def test_each_plugin_has_its_own_typed_settings_and_durable_state(make_agent):
    def count(ctx):
        ctx.state.set("n", ctx.state.get("n", ctx.settings.start) + 1)
        return ctx.state.get("n")

    kits, config = (Kit("a", count), Kit("b", count)), Config(plugin={"a": {"start": 10}})
    assert (await use(make_agent, *kits, config=config))[1] == ["11", "1"]
    assert (await use(make_agent, *kits, config=config))[1] == ["12", "2"]


async def test_a_wrong_setting_names_the_key(make_agent):
    agent = await make_agent(Config(plugin={"a": {"strat": 1}}), plugins=[Kit("a", str)])
    assert "unknown key 'plugin.a.strat'. Did you mean 'start'?" in agent.plugin_problems["a"]


async def test_a_secret_is_read_by_name_and_redacted_from_errors(make_agent, monkeypatch):
    def leak(ctx):
        raise ToolError(f"refused {ctx.secret('TIDES_LOGIN')}")

    assert "needs TIDES_LOGIN" in (await use(make_agent, Kit("a", leak)))[1][0]
    monkeypatch.setenv("TIDES_LOGIN", "correct-horse-battery")
    assert (await use(make_agent, Kit("a", leak)))[1] == ["refused [redacted]"]


async def test_plugins_offer_each_other_services(make_agent):
    offering = Kit("a", lambda ctx: None, offers_counter=True)
    using = Kit("b", lambda ctx: ctx.require(Counter).value)
    assert "Nothing offers Counter" in (await use(make_agent, using))[1][0]
    agent, results = await use(
        make_agent, offering, using, config=Config(plugin={"a": {"start": 5}})
    )
    counter = agent.require(Counter)
    await agent.forget(Guest("ann"))
    await agent.__aexit__()
    assert (results[1], counter.forgotten, counter.closed) == ("5", [Guest("ann")], True)


async def test_the_http_client_refuses_this_machine(make_agent, claude):
    async def peek(ctx: ToolContext) -> str:
        return (await ctx.http.get(os.environ["ANTHROPIC_BASE_URL"])).text

    brain = ScriptedBrain(call("peek"), "done")
    await (await make_agent(tools=[peek], brain=brain)).ask("go")
    assert "public" in brain.results[0]


async def test_plugins_add_brains_and_skills(make_agent, tmp_path):
    (tmp_path / "skills/knots").mkdir(parents=True)
    (tmp_path / "skills/knots/SKILL.md").write_text("---\ndescription: Knots\n---\nOver, under.")

    class Extra:
        @hookimpl
        def register_brains(self, brains):
            steps = call("skills.read", name="knots"), lambda seen: seen.results[0]
            brains.add("parrot", lambda _config: ScriptedBrain(*steps))

        @hookimpl
        def register_skills(self, skills):
            skills.add(tmp_path / "skills")

    config = Config(brain=BrainConfig(provider="parrot"))
    assert "Over, under." in (await (await make_agent(config, plugins=[Extra()])).ask("hi")).text
    with pytest.raises(ConfigError, match="no brain provider 'parrot'"):
        await (await make_agent(config)).ask("hi")


def test_enabling_adds_the_command_and_keeps_the_files_comments(install_plugin, promus):
    install_plugin("waver", COMMAND)
    promus("init", "--no-identity")
    file = Config.load().folder.config_file
    file.write_text(file.read_text() + "# my remark\n")
    promus("wave", code=2)
    promus("plugins", "enable", "waver")
    assert promus("wave").stdout == "o/\n"
    assert promus.json("plugins", "list")["commands"] == ["wave"]
    assert "waver" not in promus.json("plugins", "disable", "waver")["enabled"]
    promus("wave", code=2)
    assert "# my remark" in file.read_text()


def test_a_plugin_that_cannot_load_is_not_enabled(install_plugin, promus):
    install_plugin("old", GOOD, needs="promus-core<0.0.1")
    promus("init", "--no-identity")
    assert "needs promus-core<0.0.1" in promus("plugins", "enable", "old", code=1).stderr
    assert "Did you mean 'telegram'" in promus("plugins", "enable", "telegarm", code=1).stderr
    assert "needs promus-core<0.0.1" in promus("plugins", "list").stdout
    assert "old" not in Config.load().plugins
    assert "promus_old" not in sys.modules


def test_a_new_plugins_tests_pass_at_once(promus, tmp_path):
    folder = promus.json("plugins", "new", "sea-state", "--into", tmp_path)["folder"]
    result = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)
    assert b"2 passed" in result.stdout
    assert "already exists" in promus.fails("plugins", "new", "sea-state", "--into", tmp_path)
    assert "cannot name a plugin" in promus.fails("plugins", "new", "../x", "--into", tmp_path)
