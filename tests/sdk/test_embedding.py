"""The core as a guest in somebody else's process."""

import asyncio
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import promus_core
from promus_core import (
    BlockingRuntime,
    Config,
    ConfigError,
    Effect,
    Guest,
    PromusError,
    Runtime,
    TextDelta,
    ToolStarted,
    TurnFinished,
    tool,
)
from promus_core.testing import ScriptedBrain, call

PROBE = """
import logging, os, sys, threading
import promus_core
assert not {"anthropic", "web3", "aiohttp"} & sys.modules.keys()
for name in promus_core.__all__:
    getattr(promus_core, name)
assert threading.active_count() == 1, threading.enumerate()
assert not logging.root.handlers and not logging.getLogger("promus_core").handlers
assert logging.root.level == logging.WARNING
assert not os.path.exists(os.environ["PROMUS_HOME"])
"""


def open_descriptors():
    return len(os.listdir("/dev/fd"))


def test_importing_starts_no_thread_and_configures_no_logging():
    result = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(promus_core, "Runtme")


async def test_agents_in_one_process_share_nothing(make_agent):
    async def only_for_a() -> None: ...

    brains = {name: ScriptedBrain(then="ok") for name in "ab"}
    a = await make_agent(Config(name="a"), brain=brains["a"], tools=[only_for_a])
    b = await make_agent(Config(name="b"), brain=brains["b"])
    a.memory.save("user/note.md", "walrus")
    await a.ask("walrus", session="s")
    await b.ask("hello", session="s")
    assert "walrus" not in brains["b"].requests[0].everything
    assert not brains["b"].requests[0].offers("only_for_a")


async def test_an_embedded_agent_is_apart_from_the_commands_agents(make_agent, promus, home):
    promus("init", "--no-identity", "--name", "app")
    (await make_agent()).memory.save("user/note.md", "embedded")
    assert "user/note.md" not in promus("memory", "list").stdout
    assert home.stat().st_mode & 0o777 == 0o700


async def test_closing_leaves_no_task_thread_or_descriptor_and_prints_nothing(claude, capsys):
    started = asyncio.Event()

    async def stall() -> None:
        started.set()
        await asyncio.Event().wait()

    async def use():
        claude.script = [call("memory.save", path="user/a.md", content="x"), call("stall")]
        started.clear()
        async with Runtime(Config(), tools=[stall]) as agent:
            turn, serving = asyncio.create_task(agent.ask("go")), asyncio.create_task(agent.serve())
            await started.wait()
        await serving
        with pytest.raises(PromusError, match="stopped"):
            await turn
        with pytest.raises(ConfigError, match="not open"):
            await agent.ask("again")
        await asyncio.sleep(0.05)  # for the stand-in, in this process, to close its end

    await use()  # the first use starts the loop's own worker threads
    before = (len(asyncio.all_tasks()), threading.active_count(), open_descriptors())
    await use()
    assert (len(asyncio.all_tasks()), threading.active_count(), open_descriptors()) == before
    assert capsys.readouterr() == ("", "")


async def test_leaving_a_stream_cancels_its_tool_and_frees_the_session(make_agent):
    running, cancelled = asyncio.Event(), asyncio.Event()

    async def stall() -> None:
        try:
            running.set()
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    agent = await make_agent(tools=[stall], brain=ScriptedBrain(call("stall"), "next"))
    async with agent.stream("go", session="s") as events:
        assert isinstance(await anext(events), ToolStarted)
        await running.wait()
    assert cancelled.is_set()
    assert (await agent.ask("again", session="s")).text == "next"


async def test_a_stream_that_was_not_entered_says_so(make_agent):
    with pytest.raises(ConfigError, match="async with"):
        await anext((await make_agent()).stream("hi"))


async def test_a_folder_that_another_program_wrote_is_left_alone(make_agent, home):
    (home / "apps/app").mkdir(parents=True)
    (home / "apps/app/keystore.json").write_text("theirs")
    with pytest.raises(ConfigError, match="did not write"):
        await make_agent()
    assert os.listdir(home / "apps/app") == ["keystore.json"]


def test_the_blocking_wrapper_serves_many_threads():
    threads = threading.active_count()
    with BlockingRuntime(Config(), brain=ScriptedBrain(then=lambda seen: seen.prompt)) as agent:
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda n: agent.ask(f"#{n}", principal=Guest(str(n))), range(40))
        assert [reply.text for reply in replies] == [f"#{n}" for n in range(40)]
        with agent.stream("one two") as events:
            first, second, last = events
        assert (first, second, type(last)) == (TextDelta("one"), TextDelta(" two"), TurnFinished)
        agent.forget(Guest("3"))
        assert agent.sessions.list(Guest("3")) == []
        assert agent.status().ref is None
    assert threading.active_count() == threads


def test_the_blocking_wrapper_takes_a_plain_approver_and_opens_by_itself():
    @tool(effect=Effect.WRITE)
    def refund(order: int) -> str:
        return "refunded"

    brain = ScriptedBrain([call("refund", order=1), call("refund", order=2)], "done")
    agent = BlockingRuntime(
        Config(), tools=[refund], brain=brain, approve=lambda asked: asked.arguments["order"] == 1
    )
    agent.ask("go")
    agent.close()
    assert brain.results == ["refunded", "refund was not run: the operator said no."]
