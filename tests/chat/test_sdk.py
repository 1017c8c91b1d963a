"""What the chat asks of the SDK, against a stand-in that refuses an invalid history."""

import pytest

from promus_core import (
    BrainConfig,
    Config,
    ConfigError,
    Decision,
    Effect,
    PromusError,
    Runtime,
    tool,
)
from promus_core.testing import ScriptedBrain, call
from support.claude_api import Say


def open_agent(**options):
    return Runtime(Config(), plugins=["system"], **options)


def write(path, content):
    return call("fs.write", path=path, content=content)


async def test_rewind_puts_back_files_and_leaves_a_valid_history(claude, project):
    claude.script = [
        Say([write("a", "one")], thinking="Hm."),
        "Made.",
        Say([write("a", "two"), write("b", "new"), write("c", "new")], thinking="Again."),
        "Changed.",
        "Fine.",
    ]
    async with open_agent() as agent:
        await agent.ask("first", session="s")
        await agent.ask("second", session="s")
        (project / "c").write_text("by hand")
        point, _first = agent.sessions.rewind_points("s")
        assert [file.name for file in agent.sessions.edited_files("s", point)] == ["a", "b", "c"]
        assert agent.sessions.text_replaced_by("s", "two") == "one"
        done = await agent.sessions.rewind("s", point)
        with pytest.raises(ConfigError, match="no longer has"):
            await agent.sessions.rewind("s", point)
        await agent.ask("third", session="s")
        assert "## User (taken back)" in agent.sessions.export("s")
    assert {file.name: file.read_text() for file in project.iterdir()} == {
        "a": "one",
        "c": "by hand",
    }
    assert list(done.skipped) == [project / "c"]
    assert "second" not in str(claude.bodies[-1]["messages"])
    assert "Hm." in str(claude.bodies[-1]["messages"])
    assert claude.refusals == []


async def test_compacting_and_rewinding_to_before_the_summary(claude, project):
    claude.script = [Say(["A" * 3000], thinking="Hm."), "B", "The gist.", "C", "D"]
    async with open_agent() as agent:
        assert await agent.compact("s") == 0
        assert agent.sessions.list() == []
        await agent.ask("first", session="s")
        await agent.ask("second", session="s")
        before = agent.context_size("s")
        assert await agent.compact("s") == 3
        after = agent.context_size("s")
        assert (before.messages, after.messages) == (4, 1)
        assert after.system + after.tools < after.tokens < after.system + after.tools + 100
        await agent.ask("third", session="s")
        assert "The gist." in str(claude.bodies[-1])
        await agent.sessions.rewind("s", agent.sessions.rewind_points("s")[1])
        await agent.ask("fourth", session="s")
    texts = [message["content"][0]["text"][:6] for message in claude.bodies[-1]["messages"]]
    assert texts == ["first", "AAAAAA", "fourth"]
    assert claude.refusals == []


async def test_a_rewound_payment_stays_known_to_the_model(make_funded_agent):
    async def yes(_request):
        return True

    payment = call("chain.send", to="0x" + "12" * 20, amount="0.001")
    brain = ScriptedBrain("Hello.", payment, then="Done.")
    agent = await make_funded_agent(brain=brain, plugins=["onchain"], approve=yes)
    await agent.ask("hello", session="s")
    await agent.ask("pay", session="s")
    for point in agent.sessions.rewind_points("s"):
        [paid] = (await agent.sessions.rewind("s", point)).payments
    await agent.ask("again", session="s")
    assert "0.001 ETH" in paid
    assert brain.requests[-1].everything.count("0.001 ETH") == 1


async def test_deleting_a_session_drops_its_checkpoints(project):
    async with open_agent(brain=ScriptedBrain(write("a", "private"), "Done.")) as agent:
        await agent.ask("write", session="s")
        assert list(agent.config.folder.root.rglob(".checkpoints/*"))
        await agent.sessions.delete("s")
        assert not list(agent.config.folder.root.rglob(".checkpoints/*"))


async def test_plan_mode_only_reads_whatever_was_approved(project):
    ran = []

    def undeclared() -> None:
        ran.append("undeclared")

    @tool(effect=Effect.SPEND)
    def pay() -> None:
        ran.append("pay")

    async def always(_request):
        return Decision.ALWAYS

    (project / "a").write_text("readable")
    changes = [
        call("undeclared"),
        call("pay"),
        write("b", "x"),
        call("shell.run", command="touch c"),
        call("memory.save", path="user/a.md", content="x", description="x"),
    ]
    brain = ScriptedBrain(changes, "Done.", [*changes, call("fs.read", path="a")], "A plan.")
    async with open_agent(brain=brain, tools=[undeclared, pay], approve=always) as agent:
        await agent.ask("go", session="s")
        (project / "b").unlink()
        await agent.ask("plan", session="s", mode="plan")
    *refused, read = brain.requests[-1].results
    assert all("plan mode only reads" in result for result in refused)
    assert "readable" in read
    assert ran == ["undeclared", "pay"]
    assert not (project / "b").exists()
    assert ["plan mode" in seen.system for seen in brain.requests] == [False, False, True, True]


async def test_chat_mode_asks_before_an_edit_and_accept_edits_does_not(project):
    brain = ScriptedBrain(write("a", "x"), "No.", write("b", "x"), "Yes.")
    async with open_agent(brain=brain) as agent:
        await agent.ask("go", mode="chat")
        await agent.ask("go", mode="accept-edits")
        with pytest.raises(ConfigError, match="plan"):
            await agent.ask("go", mode="plans")
    assert [file.name for file in project.iterdir()] == ["b"]


async def test_a_session_changes_model_midway(claude, project):
    claude.script = [Say(["One."], thinking="Hm."), "Two."]
    async with open_agent() as agent:
        await agent.ask("first", session="s")
        with pytest.raises(PromusError, match="nobody"):
            agent.switch_model(BrainConfig(provider="nobody"))
        agent.switch_model(BrainConfig(model="claude-haiku-4-5"))
        await agent.ask("second", session="s")
        assert agent.context_size("s").window == 200_000
    assert claude.bodies[-1]["model"] == "claude-haiku-4-5"
    assert len(claude.bodies[-1]["messages"]) == 3
    assert claude.refusals == []
