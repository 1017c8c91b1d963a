import pytest

from promus_core import Access, Effect, tool
from promus_core.config import Grant
from promus_core.desk import ApprovalDesk
from promus_core.testing import ScriptedBrain, call


@pytest.fixture
async def launched(api, serve):
    """What the tool has been let do. Each message asks for one call, with its own text."""
    launched = []

    @tool(effect=Effect.EXEC, access=lambda _ctx, arguments: Access(summary=arguments["what"]))
    async def launch(what: str) -> str:
        launched.append(what)
        return "Launched."

    def step(seen):
        return seen.results[0] if seen.results else call("launch", what=seen.prompt)

    brain = ScriptedBrain(then=step)
    api.agent = await serve(brain, tools=[launch], guests=Grant(tools=["launch"]))
    return launched


def cards(api):
    return {each.styled("pre")[0]: each for each in api.chat(1) if each.buttons}


async def told(api, clock, user, data):
    press = api.press(user, data)
    await clock.run_until(lambda: press in api.answers)
    return api.answers[press]


async def test_a_button_works_while_its_turn_holds_the_queue_and_settles_only_its_call(
    api, clock, launched
):
    for user, text in ((1, "mine"), (2, "theirs"), (1, "behind")):
        api.write(user, text)
    await clock.run_until(lambda: len(cards(api)) == 2)
    mine, theirs = cards(api)["mine"], cards(api)["theirs"]
    allow_mine, allow_theirs = mine.buttons["Allow"], theirs.buttons["Allow"]
    assert "It is for guest:telegram:2" in theirs.text
    assert api.texts(2) == []

    for user in (2, 3):
        assert await told(api, clock, user, allow_theirs) == "Only the operator can answer this."
    assert "has ended" in await told(api, clock, 1, "0123456789abcdef:Allow")
    assert "has ended" in await told(api, clock, 1, allow_mine.replace("Allow", "yes"))
    assert launched == []

    assert await told(api, clock, 1, allow_mine) == "Allowed."
    await clock.run_until(lambda: "behind" in cards(api) and "Approved" in mine.buttons)
    assert await told(api, clock, 1, allow_mine) == "This request has ended: approved."
    assert await told(api, clock, 1, theirs.buttons["Deny"]) == "Denied."
    await clock.run_until(lambda: api.texts(2) == ["launch was not run: the operator said no."])
    assert launched == ["mine"]
    assert [each.request.summary for each in api.agent.require(ApprovalDesk).pending()] == [
        "behind"
    ]


async def test_buttons_go_when_a_request_expires_or_its_turn_is_stopped(api, clock, launched):
    api.write(1, "late")
    await clock.run_until(lambda: cards(api))
    allow = cards(api)["late"].buttons["Allow"]
    clock.advance(901)
    await clock.run_until(lambda: list(cards(api)["late"].buttons) == ["Expired"])
    assert await told(api, clock, 1, allow) == "This request has ended: expired."
    api.write(1, "stopped")
    await clock.run_until(lambda: "stopped" in cards(api))
    api.write(1, "/stop")
    await clock.run_until(lambda: list(cards(api)["stopped"].buttons) == ["Withdrawn"])
    assert launched == []


async def test_the_operator_can_allow_only_what_they_were_shown(api, clock, launched):
    api.write(1, "**safe**\u202e\x1b\U000e0101\u3164```")
    await clock.run_until(lambda: cards(api))
    assert list(cards(api)) == ["**safe**\\u202e\\x1b\\U000e0101\\u3164```"]

    api.write(2, "x" * 12_001)
    await clock.run_until(lambda: len(cards(api)) == 2)
    card = api.chat(1)[-1]
    assert list(card.buttons) == ["Deny"]
    assert "promus approvals" in card.text
    await told(api, clock, 1, card.buttons["Deny"].replace("Deny", "Allow"))
    assert len(api.agent.require(ApprovalDesk).pending()) == 2
