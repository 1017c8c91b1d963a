import json

import pytest

from promus_core import BrainConfig, BrainError, BrainUnavailable, Config, Retrying, Runtime
from promus_core.brain import FallbackBrain, ModelRequest, UsageOf, fallback
from promus_core.config import ModelConfig
from promus_core.errors import ConfigError
from promus_core.ledger import Ledger
from promus_core.testing import ScriptedBrain, call
from support.agents import events_of
from support.claude_api import Fail, Say

PAYING = Say([call("pay", to="0xab", amount="1")], thinking="Pay.")
OUTAGE = Fail(503, "Down", headers={"x-should-retry": "false"})
HELLO = ModelRequest("", b"[]", [b'{"role":"user","content":[{"type":"text","text":"hi"}]}'], 9)
PROOF = {"anthropic": '"signature"', "openai": '"encrypted_content"', "gemini": '"extra_content"'}


@pytest.mark.parametrize(
    ("first", "second"), [("anthropic", "openai"), ("openai", "anthropic"), ("gemini", "openai")]
)
async def test_two_providers_share_a_turn_and_each_gets_only_its_own_reasoning(
    stand_in, pay, paid, monkeypatch, first, second
):
    monkeypatch.setattr(fallback, "REST_SECONDS", 0)
    first, second = stand_in(first), stand_in(second)
    first.script = [PAYING, OUTAGE, PAYING, OUTAGE, "done"]
    second.then = PAYING
    async with first.agent([pay], fallback=ModelConfig(**second.settings)) as agent:
        events = await events_of(agent.stream("go"))
    assert (events[-1].reply.text, len(paid)) == ("done", 4)
    assert first.refusals == second.refusals == []
    assert json.dumps(second.bodies[-1]).count(PROOF[second.provider]) == 1
    assert json.dumps(first.bodies[-1]).count(PROOF[first.provider]) >= 2
    assert sum(isinstance(e, Retrying) and "takes over" in e.reason for e in events) == 2


async def test_one_claude_can_stand_in_for_another_and_then_be_removed(stand_in, pay):
    api = stand_in("anthropic")
    api.script = [PAYING, OUTAGE, PAYING, Say(["done"], thinking="Done."), "again"]
    async with api.agent([pay], fallback=ModelConfig(model="claude-opus-5-5")) as agent:
        await agent.ask("go", session="s")
    async with api.agent([pay]) as agent:
        await agent.ask("more", session="s")
    families = [body["model"].split("-")[1] for body in api.bodies]
    assert (families, api.refusals) == (["sonnet", "sonnet", "opus", "opus", "sonnet"], [])


async def test_the_fallback_has_its_own_prices_and_address(stand_in):
    first, second = stand_in("anthropic"), stand_in("compatible")
    first.then, second.then = OUTAGE, "ok"
    dear = {"input_usd_per_million": 99, "output_usd_per_million": 99}
    async with first.agent(fallback=ModelConfig(**second.settings), **dear) as agent:
        usage = (await agent.ask("hi")).usage
        [line] = agent.require(Ledger).lines()
    assert "llama3:8b" in str(line)
    assert (usage.output_tokens, usage.cost_usd) == (50, 0)


async def test_the_first_model_rests_and_is_then_tried_again(clock):
    first = ScriptedBrain(BrainUnavailable("Down."), then="first")
    second = ScriptedBrain(then="second", context_window=4096)
    second.model = "understudy"
    brain = FallbackBrain(first, lambda: second, clock.now)
    answers = [await brain.complete(HELLO, lambda _event: None) for _ in range(2)]
    assert [(answer.text, answer.usage.model) for answer in answers] == [
        ("second", "understudy")
    ] * 2
    assert brain.context_window == 4096
    clock.advance(fallback.REST_SECONDS + 1)
    answer = await brain.complete(HELLO, lambda _event: None)
    assert (answer.text, isinstance(answer.usage, UsageOf)) == ("first", False)


async def test_a_resting_model_is_woken_if_the_fallback_fails():
    first = ScriptedBrain(BrainUnavailable("Down."), "first")
    brain = FallbackBrain(first, lambda: ScriptedBrain("second", BrainUnavailable("Also down.")))
    answers = [await brain.complete(HELLO, lambda _event: None) for _ in range(2)]
    assert [answer.text for answer in answers] == ["second", "first"]


async def test_only_an_outage_reaches_the_fallback_and_two_are_both_named(stand_in):
    first, second = stand_in("anthropic"), stand_in("openai")
    first.script = [Say([], stop="refusal"), OUTAGE]
    second.script = [Fail(402, "Unpaid")]
    async with first.agent(fallback=ModelConfig(provider="openai")) as agent:
        with pytest.raises(BrainError, match="declined"):
            await agent.ask("hi")
        assert second.bodies == []
        with pytest.raises(BrainUnavailable, match=r"Down.*fallback failed too.*Unpaid"):
            await agent.ask("hi")


async def test_a_misspelt_fallback_is_found_before_the_outage(claude):
    config = Config(brain=BrainConfig(fallback=ModelConfig(provider="opnai")))
    async with Runtime(config) as agent:
        with pytest.raises(ConfigError, match=r"opnai.*openai"):
            await agent.ask("hi")


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"provider": "compatible"}, "base_url"),
        ({"provider": "local", "model": "/no.gguf"}, "no.gguf"),
    ],
)
async def test_a_fallback_that_is_set_up_wrong_leaves_it_an_outage(stand_in, broken, words):
    api = stand_in("anthropic")
    api.then = OUTAGE
    async with api.agent(fallback=ModelConfig(**broken)) as agent:
        with pytest.raises(BrainUnavailable, match=f"Down.*{words}"):
            await agent.ask("hi")


async def test_a_long_session_is_compacted_to_fit_a_small_fallback(stand_in):
    first, second = stand_in("anthropic"), stand_in("compatible")
    first.script, first.then = ["ok"] * 6, OUTAGE
    second.then, second.context_limit = "short", 8000
    async with first.agent(fallback=ModelConfig(**second.settings, context_window=8000)) as agent:
        for number in range(6):
            await agent.ask(f"{number} " + "word " * 2000, session="s")
        assert (await agent.ask("And now?", session="s")).text == "short"
