"""What is particular to OpenAI, Gemini and the servers that imitate them."""

import json
import subprocess
import sys

import pytest

from promus_core import BrainUnavailable, Image
from promus_core.testing import call
from support.claude_api import Fail, Say
from support.openai_api import chunk

PAYMENT = call("pay", to="0xab", amount="1200")


def piece(arguments, name="pay", **fields):
    function = {"name": name, "arguments": arguments}
    return chunk({"tool_calls": [{"function": function, **fields}]})


def to(whom):
    return json.dumps({"to": whom, "amount": "1"})


async def test_openai_stores_nothing_and_gets_its_items_back_in_order(stand_in, pay):
    api = stand_in("openai")
    api.script = [Say(["One moment.", PAYMENT], thinking="Pay."), "done"]
    async with api.agent([pay]) as agent:
        await agent.ask("go")
    thought, message, payment, _result = api.bodies[1]["input"][1:]
    assert [body["store"] for body in api.bodies] == [False, False]
    assert (thought["type"], payment["type"]) == ("reasoning", "function_call")
    assert (message["phase"], message["content"][0]["text"]) == ("commentary", "One moment.")


async def test_a_model_that_does_not_reason_is_not_asked_to(stand_in):
    api = stand_in("openai")
    api.then = "ok"
    async with api.agent(model="gpt-4o", max_output_tokens=30_000) as agent:
        await agent.ask("hi")
    assert (api.refusals, api.bodies[0]["max_output_tokens"]) == ([], 16_384)


async def test_reasoning_that_came_without_its_secret_is_not_sent_back(stand_in, pay):
    api = stand_in("openai")
    api.script = [Say([PAYMENT], thinking="Pay."), "done"]
    async with api.agent([pay], model="a-new-family") as agent:
        assert (await agent.ask("go")).text == "done"
    assert api.refusals == []


async def test_an_unverified_organization_goes_without_summaries(stand_in):
    api = stand_in("openai")
    unverified = "Your organization must be verified to generate reasoning summaries."
    api.script = [Fail(400, unverified), "one", "two"]
    async with api.agent() as agent:
        assert [(await agent.ask("hi")).text for _ in range(2)] == ["one", "two"]
    assert ["summary" in body["reasoning"] for body in api.bodies] == [True, False, False]


async def test_reasoning_from_another_account_is_dropped(stand_in):
    api = stand_in("openai")
    stale = Fail(400, "The encrypted content gAAA could not be verified.")
    api.script = [Say(["one"], thinking="Hm."), stale, "two"]
    async with api.agent() as agent:
        await agent.ask("hi", session="s")
        assert (await agent.ask("again", session="s")).text == "two"
    assert ["encrypted" in str(body["input"]) for body in api.bodies] == [False, True, False]


async def test_an_empty_account_is_not_retried(stand_in):
    api = stand_in("openai")
    api.then = Fail(429, "You exceeded your quota", details={"code": "insufficient_quota"})
    async with api.agent() as agent:
        with pytest.raises(BrainUnavailable, match="billing"):
            await agent.ask("hi")
    assert len(api.bodies) == 1


async def test_openais_credentials_go_to_no_other_server(stand_in, monkeypatch):
    api = stand_in("compatible")
    api.then = "ok"
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai-alone")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Proxy: for-openai-alone")
    async with api.agent() as agent:
        await agent.ask("hi")
    assert "for-openai-alone" not in str(list(api.headers[0].values()))


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(to("a"), index=0, id="x"), piece(to("b"), index=0, id="y")],
        [piece(to("a")), piece(to("b"))],
        [piece(to("a"), index=0, id="functions.pay:0"), piece(to("b"), index=1, id="z" * 41)],
        [
            piece(to("a")[:5], index=0, id="x"),
            piece(to("b")[:9], index=1, id="x"),
            piece(to("a")[5:], index=0),
            piece(to("b")[9:], None, index=1),
        ],
    ],
    ids=["one index", "no index", "odd ids", "interleaved"],
)
async def test_calls_are_told_apart_however_a_server_numbers_them(stand_in, pay, paid, pieces):
    api = stand_in("compatible")
    api.script = [[*pieces, chunk({}, "stop")], "done"]
    async with api.agent([pay]) as agent:
        await agent.ask("go")
    assert (sorted(paid), api.refusals) == ([("a", "1"), ("b", "1")], [])


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [chunk({}, "")],
        [chunk({}, "abort")],
        [chunk({}, "function_call_filter: MALFORMED_FUNCTION_CALL")],
        [chunk({}, "tool_calls"), {"error": "out of memory"}],
        [{"choices": "nonsense"}],
    ],
)
async def test_done_alone_does_not_make_a_call_whole(stand_in, pay, paid, ending):
    api = stand_in("compatible")
    api.script = [[piece(to("a"), index=0, id="x"), *ending], "never mind"]
    async with api.agent([pay]) as agent:
        assert (await agent.ask("go")).text == "never mind"
    assert paid == []


async def test_a_server_that_counts_nothing_still_meets_the_limits(stand_in):
    api = stand_in("compatible")
    api.script = [Fail(422, "stream_options: Extra inputs are not permitted"), "x" * 300]
    async with api.agent() as agent:
        usage = (await agent.ask("hi", images=[Image(bytes(900_000), "image/png")])).usage
    assert (usage.output_tokens, usage.cost_usd) == (100, 0)
    assert 100 < usage.input_tokens < 10_000


async def test_signed_reasoning_from_a_router_goes_back_whole(stand_in, pay):
    api = stand_in("compatible")
    parts = [{"text": "Pay "}, {"text": "now."}, {"signature": "abc"}]
    thinking = [
        chunk({"reasoning_details": [{"type": "reasoning.text", "index": 0, **part}]})
        for part in parts
    ]
    api.script = [[*thinking, piece(to("a"), index=0, id="x"), chunk({}, "tool_calls")], "done"]
    async with api.agent([pay]) as agent:
        await agent.ask("go")
    assert api.bodies[1]["messages"][2]["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "Pay now.", "signature": "abc"}
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(500, "image input is not supported - hint: provide the mmproj"),
        Fail(400, "Qwen3-8B is not a multimodal model"),
        Fail(404, "No endpoints found that support image input"),
    ],
)
async def test_a_model_that_cannot_see_is_told_that_a_picture_was_left_out(stand_in, refusal):
    api = stand_in("compatible")
    api.script = [refusal, "I cannot see it."]
    async with api.agent() as agent:
        await agent.ask("What is this?", images=[Image(b"\x89PNG", "image/png")])
    assert "cannot see it" in api.bodies[1]["messages"][1]["content"]


def test_a_claude_turn_loads_no_other_sdk_though_it_has_a_fallback(claude):
    claude.then = "ok"
    program = """
import asyncio, sys
from promus_cli.deferred import defer_anthropic
defer_anthropic()
from promus_core import BrainConfig, Config, Runtime
from promus_core.config import ModelConfig
async def main():
    async with Runtime(Config(brain=BrainConfig(fallback=ModelConfig(provider="openai")))) as agent:
        print((await agent.ask("hi")).text, {"openai", "keyring", "psutil"} & sys.modules.keys())
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "ok set()\n", done.stderr
