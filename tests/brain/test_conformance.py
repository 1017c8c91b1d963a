"""What every brain must do, through its real SDK, against a stand-in with its provider's rules."""

import asyncio
import itertools
import json
from decimal import Decimal

import pytest

from promus_core import (
    BrainError,
    BrainUnavailable,
    Image,
    Retrying,
    TextDelta,
    ThinkingDelta,
    ToolError,
    tool,
)
from promus_core.ledger import Ledger
from promus_core.testing import call
from support.agents import events_of
from support.claude_api import Fail, Say
from support.programs import free_port

PROVIDERS = ("anthropic", "openai", "gemini", "compatible")
PAYMENT = call("pay", to="0xab", amount="1200")


@pytest.fixture(params=PROVIDERS)
def api(request, stand_in):
    return stand_in(request.param)


def history(body):
    return body.get("messages") or body["input"]


def results(body):
    """The tools' results in a request, whichever API it is for."""
    found = []
    for message in history(body):
        if message.get("role") == "tool" or "output" in message:
            found.append(message.get("output") or message["content"])
        elif isinstance(message.get("content"), list):
            found += [part["content"] for part in message["content"] if "tool_use_id" in part]
    return found


def said(events, kind):
    return "".join(event.text for event in events if isinstance(event, kind))


@pytest.mark.parametrize(("chunk", "newline"), [(1 << 20, "\n"), (3, "\n"), (11, "\r\n")])
async def test_a_stream_arrives_whole_however_it_is_split(api, chunk, newline):
    text = "Grüße, 世界 🌍\u2028data: [DONE]\n\nend"
    api.script = [Say([text], thinking="Let me think 🤔", chunk=chunk, newline=newline)]
    async with api.agent() as agent:
        events = await events_of(agent.stream("hi"))
    assert said(events, TextDelta) == events[-1].reply.text == text
    assert said(events, ThinkingDelta) == "Let me think 🤔"


async def test_parallel_calls_run_together_and_are_all_answered(api):
    both = asyncio.Barrier(2)

    async def meet(name: str) -> str:
        await both.wait()
        return name.upper()

    meeting = ["One moment.", call("meet", name="a"), call("meet", name="b")]
    api.script = [meeting, meeting, "done"]
    async with api.agent([meet]) as agent:
        reply = await agent.ask("go")
    assert (reply.text, reply.steps) == ("done", 3)
    assert results(api.bodies[2]) == ["A", "B", "A", "B"]


async def test_pictures_from_the_user_and_from_tools_reach_the_model(api):
    async def snap() -> Image:
        return Image(b"\x89PNG", "image/png")

    api.script = [[call("snap"), call("snap")], "nice"]
    async with api.agent([snap]) as agent:
        await agent.ask("go", images=[Image(b"JPEG", "image/jpeg")])
    sent = json.dumps(api.bodies[1])
    assert (sent.count("SlBFRw=="), sent.count("iVBORw=="), api.refusals) == (1, 2, [])


async def test_the_model_is_told_that_a_call_failed(api):
    async def jam() -> str:
        raise ToolError("The paper is stuck.")

    api.script = [call("jam"), "oh"]
    async with api.agent([jam]) as agent:
        await agent.ask("go")
    [result] = results(api.bodies[1])
    assert "The paper is stuck." in result
    assert result.startswith("Error:") or '"is_error": true' in json.dumps(api.bodies[1])


async def test_awkward_tool_names_stay_distinct_and_valid(api):
    names = ["a.b", "a_b", "a-b", "a__b", "x" * 90, "x" * 89 + "y", "naïve/tool", "3d", "é" * 70]
    api.script = [[call(name) for name in names], "done"]
    async with api.agent([tool(name=name)(_returning(name)) for name in names]) as agent:
        await agent.ask("go")
    assert results(api.bodies[1]) == names


def _returning(value):
    return lambda: value


async def test_reasoning_goes_back_intact_also_after_a_restart(api, pay):
    api.script = [Say([PAYMENT], thinking="Pay first."), Say(["Paid."], thinking="Done."), "ok"]
    async with api.agent([pay]) as agent:
        await agent.ask("go", session="s")
    async with api.agent([pay]) as agent:
        await agent.ask("thanks", session="s")
    proof = {
        "anthropic": '"signature"',
        "openai": '"encrypted_content"',
        "gemini": '"thought_signature"',
        "compatible": '"reasoning_content": "Pay first."',
    }[api.provider]
    sent = json.dumps(history(api.bodies[2]))
    assert proof in sent
    assert "skip_thought" not in sent
    assert api.refusals == []
    assert history(api.bodies[2])[: len(history(api.bodies[1]))] == history(api.bodies[1])


async def test_usage_is_the_providers_count_at_the_set_prices(api, pay):
    api.script = [PAYMENT, "done"]
    prices = {"input_usd_per_million": 10, "output_usd_per_million": 100}
    async with api.agent([pay], **prices) as agent:
        usage = (await agent.ask("go")).usage
    read = usage.input_tokens + usage.cache_write_tokens * Decimal("1.25")
    assert (usage.output_tokens, usage.cache_read_tokens > 0) == (100, True)
    assert usage.cost_usd == (read * 10 + usage.cache_read_tokens + 100 * 100) / 1_000_000


@pytest.mark.parametrize(
    "broken",
    [
        Say([PAYMENT], cut_input=4, stop="max_tokens"),
        Say([PAYMENT], stop="max_tokens"),
        Say([PAYMENT], cut_input=4, fault="end"),
        Say([PAYMENT], fault="end"),
        Say([PAYMENT], fault="drop"),
        Say([PAYMENT], fault="error"),
        Say([PAYMENT], cut_input=4),
    ],
    ids=lambda say: f"{say.stop}-{say.fault}-{say.cut_input}",
)
async def test_a_call_from_a_broken_message_never_runs(api, pay, paid, broken):
    api.script = [broken, "I thought better of it."]
    async with api.agent([pay]) as agent:
        events = await events_of(agent.stream("go"))
    assert paid == []
    assert sum(isinstance(event, Retrying) for event in events) == 1
    assert events[-1].reply.text == "I thought better of it."
    assert history(api.bodies[1]) == history(api.bodies[0])


async def test_a_cancelled_answer_is_paid_for_and_leaves_the_session_usable(api):
    api.script = [Say(["A long answer that"], fault="hang"), "here"]
    async with api.agent(input_usd_per_million=1, output_usd_per_million=1) as agent:
        async with agent.stream("one", session="s") as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    break
        assert agent.require(Ledger).model_spending_today().usd > 0
        assert (await agent.ask("two", session="s")).text == "here"


async def test_text_that_was_cut_off_is_marked(api):
    api.script = [Say(["Once upon a"], stop="max_tokens"), "x"]
    async with api.agent() as agent:
        cut, whole = await agent.ask("a story"), await agent.ask("another")
    assert (cut.text, cut.truncated, whole.truncated) == ("Once upon a", True, False)


async def test_an_empty_answer_or_a_refusal_leaves_the_session_valid(api):
    empty = [Say([]), Say(["  \n"]), Say([], thinking="hm")]
    api.script = [*empty, Say([], stop="refusal"), "here"]
    async with api.agent() as agent:
        for number in range(len(empty)):
            assert (await agent.ask(f"try {number}", session="s")).text.strip() == ""
        with pytest.raises(BrainError, match="declined"):
            await agent.ask("poison", session="s")
        assert (await agent.ask("last", session="s")).text == "here"
    assert api.refusals == []


async def test_a_session_that_overflows_is_compacted(api):
    api.then = "ok"
    async with api.agent(context_window=1_000_000) as agent:
        for number in range(3):
            await agent.ask(f"{number} " + "word " * 1500, session="s")
        api.context_limit = len(json.dumps(api.bodies[-1])) // 4 + 1000
        assert (await agent.ask("word " * 1500, session="s")).text == "ok"
    assert len(api.refusals) == 1


async def test_transient_failures_are_retried(api):
    api.script = [Fail(408), Fail(500), Fail(429, headers={"retry-after": "0.01"}), Fail(529), "ok"]
    async with api.agent() as agent:
        events = await events_of(agent.stream("hi"))
    assert [event.seconds for event in events if isinstance(event, Retrying)] == [0, 0, 0.01, 0]
    assert events[-1].reply.text == "ok"


@pytest.mark.parametrize(
    ("failure", "attempts", "words"),
    [
        (Fail(503, "Overloaded"), 5, "Overloaded"),
        (Say(["half"], fault="error"), 5, "Overloaded"),
        (Fail(429, headers={"retry-after": "3600"}), 1, "Try later"),
        (Fail(402, "no funds"), 1, "billing"),
        (Fail(404, "model: nope"), 1, r"brain\.model"),
    ],
)
async def test_a_lasting_failure_is_explained_and_asking_again_asks_once(
    api, failure, attempts, words
):
    api.then = failure
    async with api.agent() as agent:
        with pytest.raises(BrainUnavailable, match=words):
            await agent.ask("hi", session="s")
        assert len(api.bodies) == attempts
        api.then = "ok"
        await agent.ask("hi", session="s")
    assert history(api.bodies[-1]) == history(api.bodies[0])


async def test_an_unreachable_server_is_named(api):
    address = f"127.0.0.1:{free_port()}"
    async with api.agent(base_url=f"http://{address}") as agent:
        with pytest.raises(
            BrainUnavailable, match=f"Cannot reach the model at {address}.*base_url"
        ):
            await agent.ask("hi")


async def test_a_named_key_that_is_missing_is_not_replaced_by_the_usual_one(api):
    async with api.agent(api_key_env="PROXY_KEY") as agent:
        with pytest.raises(BrainUnavailable, match=r"no API key.*keys set PROXY_KEY"):
            await agent.ask("hi")
    assert api.bodies == []


@pytest.mark.parametrize("provider", PROVIDERS[:3])
@pytest.mark.parametrize("key", ["a-wrong-key", "“pasted-with-quotes”"])
async def test_a_wrong_key_is_named_and_never_shown(stand_in, provider, key, monkeypatch):
    api, variable = stand_in(provider), f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(variable, key)
    async with api.agent() as agent:
        with pytest.raises(BrainUnavailable, match=variable) as failure:
            await agent.ask("hi")
    assert key not in str(failure.value)


async def test_a_session_passes_between_all_providers_and_keeps_its_memory(stand_in, pay, paid):
    apis = [stand_in(provider) for provider in PROVIDERS]
    route = [api for pair in itertools.combinations(apis, 2) for api in (*pair, pair[0])]
    async with apis[0].agent() as agent:
        agent.memory.save("user/cat.md", "The cat is called Pixel.")
    for number, api in enumerate(route):
        api.script = [Say([PAYMENT], thinking="Pay."), Say([f"Paid {number}."], thinking="Done.")]
        async with api.agent([pay], context_window=1_000_000) as agent:
            await agent.ask("Pay.", session="s", images=[Image(b"GIF8", "image/gif")])
        sent = json.dumps(api.bodies[-1])
        assert all(f"Paid {earlier}." in sent for earlier in range(number))
        assert "user/cat" in sent
    assert len(paid) == len(route)
    assert [api.refusals for api in apis] == [[]] * 4
