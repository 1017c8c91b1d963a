import pytest

from promus_core import OPERATOR, Config, ConfigError, Grant, Guest, LimitError, Limits
from promus_core.clock import DAY
from promus_core.testing import ScriptedBrain, call
from promus_core.turn.request import MAX_PROMPT_CHARACTERS

ANN, BOB = Guest("ann"), Guest("bob")
LOOP = call("memory.search", query="x")


@pytest.mark.parametrize(
    ("settings", "principal", "steps"),
    [
        ({}, OPERATOR, 50),
        ({"limits": Limits(steps_per_turn=3)}, ANN, 3),
        ({"guests": Grant(steps_per_turn=2)}, ANN, 2),
        ({"guests": Grant(steps_per_turn=2), "limits": Limits(steps_per_turn=4)}, OPERATOR, 4),
        ({"limits": Limits(tokens_per_turn=10)}, OPERATOR, 1),
        ({"limits": Limits(usd_per_day="0.25")}, OPERATOR, 3),
    ],
)
async def test_a_looping_model_is_stopped(make_agent, settings, principal, steps):
    brain = ScriptedBrain(then=LOOP, usd_per_step="0.10")
    agent = await make_agent(Config(**settings), brain=brain)
    with pytest.raises(LimitError, match=r"per_turn|per_day"):
        await agent.ask("go", principal=principal)
    assert len(brain.requests) == steps


async def test_a_stopped_turn_can_be_continued(make_agent):
    brain = ScriptedBrain(LOOP, "finished")
    agent = await make_agent(Config(limits=Limits(steps_per_turn=1)), brain=brain)
    with pytest.raises(LimitError):
        await agent.ask("go", session="s")
    assert (await agent.ask("go on", session="s")).text == "finished"
    assert len(brain.requests[1].messages) == 5


@pytest.mark.parametrize("limit", [{"usd_per_day": "0.10"}, {"tokens_per_day": 100}])
async def test_a_guests_day_is_its_own_and_outlasts_restarts_and_forgetting(
    make_agent, clock, limit
):
    config, brain = Config(guests=Grant(**limit)), ScriptedBrain(then="ok", usd_per_step="0.10")
    agent = await make_agent(config, brain=brain)
    await agent.ask("one", principal=ANN)
    await agent.forget(ANN)
    agent = await make_agent(config, brain=brain)
    with pytest.raises(LimitError, match="guest:ann has used up"):
        await agent.ask("two", principal=ANN)
    assert (await agent.ask("hi", principal=BOB)).text == (await agent.ask("hi")).text == "ok"
    clock.advance(DAY)
    assert (await agent.ask("three", principal=ANN)).text == "ok"


async def test_the_agents_day_is_shared_by_all(make_agent):
    brain = ScriptedBrain(then="ok", usd_per_step="0.10")
    agent = await make_agent(Config(limits=Limits(usd_per_day="0.2")), brain=brain)
    await agent.ask("hi", principal=ANN)
    await agent.ask("hi", principal=BOB)
    with pytest.raises(LimitError, match="The agent has used up"):
        await agent.ask("hi")


async def test_a_guests_notes_have_a_quota(make_agent):
    brain = ScriptedBrain(call("memory.save", path="user/a.md", content="x " * 100), "done")
    agent = await make_agent(Config(guests=Grant(memory_bytes=100)), brain=brain)
    await agent.ask("go", principal=ANN)
    assert not brain.results[0].startswith("Saved")
    assert agent.memory.view(ANN).list() == []


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        (" \n", {}, ConfigError),
        (None, {}, ConfigError),
        ("hi", {"session": ""}, ConfigError),
        ("hi", {"session": 7}, ConfigError),
        ("hi", {"principal": "ann"}, ConfigError),
        pytest.param("x" * (MAX_PROMPT_CHARACTERS + 1), {}, LimitError, id="huge"),
    ],
)
async def test_bad_input_is_refused_before_anything_is_stored(make_agent, text, options, error):
    agent = await make_agent(brain=ScriptedBrain())
    with pytest.raises(error):
        await agent.ask(text, **options)
    assert agent.sessions.list() == []
