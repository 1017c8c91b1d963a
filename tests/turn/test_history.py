"""Whatever happens to a turn, every later request is one that the API accepts."""

import asyncio
import subprocess
import sys
import textwrap

import pytest

from promus_core import BrainError, Compacted, Compaction, Config, ToolFinished, ToolStarted
from promus_core.testing import call
from promus_core.turn.prefix import IDLE_SECONDS_BEFORE_RENEWAL
from support.agents import claude_agent, events_of
from support.claude_api import Fail, Say

SMALL = {"context_window": 6000, "compaction": Compaction(threshold=0.5, keep_recent=3)}
FILLER = "lorem ipsum " * 120


async def quick() -> str:
    return "quick result"


async def stall() -> str:
    await asyncio.Event().wait()


def is_summary_request(request):
    return "<conversation>" in request.prompt


def chatty(request):
    """Thinks, calls a tool, answers at length, and summarises when asked."""
    if is_summary_request(request):
        return "THE SUMMARY"
    return Say([FILLER] if request.results else [call("quick")], thinking="because")


def thoughts(body):
    return [b for m in body["messages"] for b in m["content"] if b["type"] == "thinking"]


async def chat_until_compacted(agent):
    for turn in range(20):
        events = await events_of(agent.stream(f"question {turn}", session="s"))
        if any(isinstance(event, Compacted) for event in events):
            return
    pytest.fail("the session was never compacted")


async def test_a_cancelled_turn_keeps_calls_and_results_paired_through_compaction(claude):
    claude.script, claude.then = [[call("quick"), call("stall")]], chatty
    async with claude_agent(tools=[quick, stall], **SMALL) as agent:
        async with agent.stream("go", session="s") as events:
            async for event in events:
                if isinstance(event, ToolFinished):
                    break
        await chat_until_compacted(agent)
    finished, unfinished = claude.bodies[1]["messages"][2]["content"]
    assert finished["content"] == "quick result"
    assert "outcome unknown" in unfinished["content"]
    assert claude.refusals == []


async def test_a_killed_turn_is_not_run_again(claude, tmp_path):
    program = f"""
        import asyncio, os
        from promus_core import Config, Effect, Runtime, tool

        async def quick() -> str:
            return "quick result"

        @tool(effect=Effect.SPEND)
        async def die() -> str:
            open({str(tmp_path / "ran")!r}, "a").write("x")
            os.kill(os.getpid(), 9)

        async def main():
            async with Runtime(Config(), tools=[quick, die]) as agent:
                await agent.ask("go", session="s")

        asyncio.run(main())
    """
    claude.script, claude.then = [Say([call("quick"), call("die")], thinking="hm")], chatty
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(program)]).returncode == -9
    async with claude_agent(tools=[quick], **SMALL) as agent:
        await chat_until_compacted(agent)
    finished, unfinished = claude.bodies[1]["messages"][2]["content"]
    assert (finished["content"], unfinished["is_error"]) == ("quick result", True)
    assert (tmp_path / "ran").read_text() == "x"
    assert claude.refusals == []


async def test_leaving_a_stream_mid_message_drops_the_connection_and_counts_the_cost(claude):
    claude.script = [Say(["A long answer " * 30], fault="hang"), "next"]
    async with claude_agent() as agent:
        async with agent.stream("go", session="s") as events:
            await anext(events)
        [cancelled] = [entry for entry in agent.activity.tail(9) if entry["event"] == "turn"]
        assert (await agent.ask("and?", session="s")).text == "next"
    assert cancelled["outcome"] == "cancelled"
    assert cancelled["tokens"] > 500
    assert claude.refusals == []


async def test_thinking_goes_back_verbatim_after_a_restart(claude):
    claude.script = [Say([call("quick")], thinking=""), Say(["a"], thinking="why"), "b"]
    for _restart in range(2):
        async with claude_agent(tools=[quick]) as agent:
            await agent.ask("go", session="s")
    assert [block["thinking"] for block in thoughts(claude.bodies[2])] == ["", "why"]
    assert claude.refusals == []


@pytest.mark.parametrize(
    "change",
    [{"tools": [quick, stall]}, {"instructions": "Be brief."}, {"model": "claude-opus-5-5"}],
    ids=["tools", "instructions", "model"],
)
async def test_thinking_is_dropped_when_its_prefix_changes(claude, change):
    claude.then = chatty
    async with claude_agent(tools=[quick]) as agent:
        await agent.ask("one", session="s")
    async with claude_agent(**{"tools": [quick], **change}) as agent:
        await agent.ask("two", session="s")
        await agent.ask("three", session="s")
    assert [len(thoughts(body)) for body in claude.bodies] == [0, 1, 0, 1, 2, 3]
    assert claude.refusals == []


async def test_thinking_that_the_api_refuses_all_the_same_is_dropped(claude):
    stale = Fail(400, "Invalid `signature` in `thinking` block")
    claude.script = [Say(["a"], thinking="why"), stale, "b"]
    async with claude_agent() as agent:
        await agent.ask("one", session="s")
        assert (await agent.ask("two", session="s")).text == "b"
    assert [len(thoughts(body)) for body in claude.bodies] == [0, 1, 0]


async def test_the_prefix_is_renewed_after_a_long_gap_only(claude, make_agent, clock):
    claude.then = Say(["ok"], thinking="why")
    agent = await make_agent(Config())
    await agent.ask("one", session="s")
    agent.memory.save("user/tea.md", "Likes oolong.")
    await agent.ask("two", session="s")
    clock.advance(IDLE_SECONDS_BEFORE_RENEWAL)
    await agent.ask("three", session="s")
    assert ["oolong" in str(body["system"]) for body in claude.bodies] == [False, False, True]
    assert claude.refusals == []


async def test_compaction_keeps_the_recent_messages_and_the_whole_transcript(claude):
    claude.then = chatty
    async with claude_agent(tools=[quick], **SMALL) as agent:
        await agent.ask("My badge is 4417.", session="s")
        agent.memory.save("user/tea.md", "Likes oolong.")
        await chat_until_compacted(agent)
    asked = [body for body in claude.bodies if "<conversation>" in str(body["messages"])]
    assert "User: My badge is 4417." in str(asked)
    async with claude_agent(tools=[quick], **SMALL) as agent:
        await agent.ask("after a restart", session="s")
        assert agent.sessions.search("badge")[0].snippet == "My badge is 4417."
    last = claude.bodies[-1]
    assert "THE SUMMARY" in str(last["messages"][0])
    assert "4417" not in str(last)
    assert "oolong" in str(last["system"])
    assert claude.refusals == []


@pytest.mark.parametrize(
    "summary", [Say([]), Say([" "]), Say(["half"], stop="max_tokens"), Fail(400), Fail(529)]
)
async def test_a_failed_summary_leaves_the_history_untouched(claude, summary):
    claude.then = lambda request: summary if is_summary_request(request) else FILLER
    async with claude_agent(**SMALL) as agent:
        for turn in range(8):
            await agent.ask(f"question {turn}", session="s")
    assert any("<conversation>" in str(body["messages"]) for body in claude.bodies)
    assert len(claude.bodies[-1]["messages"]) == 15


async def test_one_long_turn_is_compacted_between_its_steps(claude):
    async def page() -> str:
        return FILLER

    steps = iter([call("page")] * 20 + ["finished"])
    claude.then = lambda request: "SUMMARY" if is_summary_request(request) else next(steps)
    claude.context_limit = 6000
    async with claude_agent(tools=[page], **SMALL) as agent:
        events = await events_of(agent.stream("read it all"))
    assert events[-1].reply.text == "finished"
    assert sum(isinstance(event, ToolStarted) for event in events) == 20
    assert 2 <= sum(isinstance(event, Compacted) for event in events) <= 7
    assert claude.refusals == []


@pytest.mark.parametrize(
    "overflow",
    [
        Fail(400, "prompt is too long: 9 tokens > 8 maximum"),
        Fail(413, "Request exceeds the maximum size"),
        Say(["cut"], stop="model_context_window_exceeded"),
    ],
)
async def test_an_overflow_is_compacted_and_retried(claude, overflow):
    claude.script = ["first", overflow, "THE SUMMARY", "second"]
    async with claude_agent() as agent:
        await agent.ask("one", session="s")
        assert (await agent.ask("two", session="s")).text == "second"
    summary, prompt = claude.bodies[-1]["messages"]
    assert "THE SUMMARY" in summary["content"][0]["text"]
    assert prompt["content"][0]["text"] == "two"


async def test_a_message_too_large_for_the_model_is_refused_and_the_session_goes_on(claude):
    claude.context_limit, claude.then = 3000, "ok"
    async with claude_agent() as agent:
        with pytest.raises(BrainError, match="too large"):
            await agent.ask(FILLER * 10, session="s")
        assert (await agent.ask("short", session="s")).text == "ok"
