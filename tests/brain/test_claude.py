"""What is particular to Claude, through the real SDK, against a stand-in with the API's rules."""

from decimal import Decimal

import pytest

from promus_core import (
    BrainConfig,
    BrainError,
    BrainUnavailable,
    Config,
    Image,
    Retrying,
    Runtime,
)
from promus_core.brain.models import facts_for
from promus_core.testing import call
from support.agents import claude_agent, events_of
from support.claude_api import KEY, Fail, Say
from support.programs import free_port

PAYMENT = call("pay", to="0xab", amount="1200")


async def test_a_call_without_arguments_and_a_picture_as_its_result(claude):
    async def snap() -> Image:
        return Image(b"\x89PNG", "image/png")

    claude.script = [call("snap"), "nice"]
    async with claude_agent(tools=[snap]) as agent:
        await agent.ask("go")
    picture = claude.bodies[1]["messages"][2]["content"][0]["content"][1]
    assert picture["source"] == {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}


async def test_the_cache_is_hit_after_a_restart_though_memory_changed(claude):
    claude.then = "ok"
    async with claude_agent() as agent:
        first = await agent.ask("one", session="s")
        agent.memory.save("user/new.md", "A note that would change the index.")
    async with claude_agent() as agent:
        second = await agent.ask("two", session="s")
    assert first.usage.cache_read_tokens == 0
    assert second.usage.cache_read_tokens == first.usage.cache_write_tokens > 0


async def test_a_turn_costs_the_sum_of_its_steps_at_list_prices(claude, pay):
    claude.script = [PAYMENT, "done"]
    async with claude_agent(tools=[pay]) as agent:
        usage = (await agent.ask("go")).usage
    dollars_per_million = (
        usage.input_tokens * 2
        + usage.cache_write_tokens * Decimal("2.5")
        + usage.cache_read_tokens * Decimal("0.2")
        + 100 * 10
    )
    assert usage.output_tokens == 100
    assert usage.cache_read_tokens > 0
    assert usage.cost_usd == dollars_per_million / 1_000_000


def test_an_unknown_model_is_priced_high_unless_the_settings_say():
    assert facts_for("mystery", BrainConfig()).output_price == 50
    assert facts_for("mystery", BrainConfig(output_usd_per_million=0)).output_price == 0


async def test_the_model_comes_from_the_config_then_the_environment(claude, monkeypatch):
    claude.then = "ok"
    monkeypatch.setenv("ANTHROPIC_MODEL", "claude-haiku-4-5")
    for model in (None, "claude-opus-5-5"):
        async with claude_agent(model=model) as agent:
            await agent.ask("hi")
    assert [(body["model"], "thinking" in body) for body in claude.bodies] == [
        ("claude-haiku-4-5", False),
        ("claude-opus-5-5", True),
    ]


async def test_a_call_that_did_not_fit_its_schema_never_runs(claude, pay, paid):
    claude.script = [Say([PAYMENT], stop="schema_enforcement_failed"), "I thought better of it."]
    async with claude_agent(tools=[pay]) as agent:
        events = await events_of(agent.stream("go"))
    assert paid == []
    assert sum(isinstance(event, Retrying) for event in events) == 1
    assert events[-1].reply.text == "I thought better of it."
    assert claude.bodies[1]["messages"] == claude.bodies[0]["messages"]


async def test_a_call_in_a_message_that_ends_the_turn_never_runs(claude, pay, paid):
    claude.script = [Say(["Bye", PAYMENT], stop="end_turn"), "again"]
    async with claude_agent(tools=[pay]) as agent:
        await agent.ask("go", session="s")
        await agent.ask("more", session="s")
    assert (paid, claude.refusals) == ([], [])


async def test_a_cut_call_is_retried_with_more_room_a_bounded_number_of_times(claude, pay):
    claude.then = Say([PAYMENT], cut_input=4, stop="max_tokens")
    async with claude_agent(tools=[pay], max_output_tokens=1000) as agent:
        with pytest.raises(BrainError, match="max_output_tokens"):
            await agent.ask("go")
    assert [body["max_tokens"] for body in claude.bodies] == [1000, 2000, 4000, 8000]


async def test_a_paused_turn_is_sent_back_with_no_new_text(claude):
    claude.script = [Say(["Working"], stop="pause_turn"), "Done"]
    async with claude_agent() as agent:
        assert (await agent.ask("go")).text == "Done"
    assert [message["role"] for message in claude.bodies[1]["messages"]] == ["user", "assistant"]


@pytest.mark.parametrize(
    "obstacle", [Say([], stop="refusal"), Fail(400, "Could not process image")]
)
async def test_a_turn_that_the_api_will_not_take_does_not_block_the_session(claude, pay, obstacle):
    claude.script = ["hello", PAYMENT, obstacle, "fine"]
    async with claude_agent(tools=[pay]) as agent:
        await agent.ask("hi", session="s")
        with pytest.raises(BrainError, match=r"declined|Could not process image"):
            await agent.ask("poison", session="s")
        await agent.ask("next", session="s")
        assert "poison" in [line.text for line in agent.sessions.transcript("s")]
    last = str(claude.bodies[-1]["messages"])
    assert "poison" not in last
    assert "hello" in last
    assert "after these calls: pay" in last


@pytest.mark.parametrize(
    ("failure", "attempts", "words"),
    [
        (Fail(429, "cap", details={"error_code": "enforced_spend_limit_reached"}), 1, "cap"),
        (Fail(500, headers={"x-should-retry": "false"}), 1, "Try later"),
        (Fail(400, "Your credit balance is too low"), 1, "billing"),
        (Fail(404, "model: nope"), 1, "ANTHROPIC_MODEL"),
    ],
)
async def test_a_lasting_failure_is_explained_and_asking_again_asks_once(
    claude, failure, attempts, words
):
    claude.then = failure
    async with claude_agent() as agent:
        with pytest.raises(BrainUnavailable, match=words):
            await agent.ask("hi", session="s")
        assert len(claude.bodies) == attempts
        claude.then = "ok"
        await agent.ask("hi", session="s")
    assert len(claude.bodies[-1]["messages"]) == 1


async def test_a_missing_key_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # which has no saved login
    async with Runtime(Config()) as agent:
        with pytest.raises(BrainUnavailable, match=r"no API key.*ANTHROPIC_API_KEY"):
            await agent.ask("hi")


async def test_a_key_pasted_with_a_line_end_works(claude, monkeypatch):
    claude.then = "ok"
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY + "\r\n")
    async with Runtime(Config()) as agent:
        assert (await agent.ask("hi")).text == "ok"


async def test_an_unreachable_api_is_named(monkeypatch):
    port = free_port()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{port}")
    async with claude_agent() as agent:
        with pytest.raises(BrainUnavailable, match=f"Cannot reach the model at 127.0.0.1:{port}"):
            await agent.ask("hi")
