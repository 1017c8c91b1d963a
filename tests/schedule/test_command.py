import asyncio

import pytest

from promus_core import create_agent
from promus_core.testing import ScriptedBrain


@pytest.fixture
async def config(home):
    return await create_agent("ada", identity=False, plugins=())


async def test_a_schedule_is_managed_from_another_process(config, promus, make_agent, clock):
    added = promus("cron", "add", "0 9 1 1 *", "--name=plan", "--tz=Asia/Tokyo", input="Plan\x1b.")
    assert "01-01 09:00 Asia/Tokyo" in added.stdout
    assert "promus gateway start" in added.stderr
    assert "Plan\\x1b." in promus("cron").stdout
    assert promus.json("cron", "pause", "plan")["next"] is None
    assert promus.json("cron", "resume", "--all") == {"resumed": ["plan"]}

    agent = await make_agent(config, brain=(brain := ScriptedBrain("Rest.")))
    serving = asyncio.create_task(agent.serve())
    promus("cron", "run", "plan")
    await clock.run_until(lambda: promus.json("cron", "show", "plan")["last"], step=5)
    await clock.run_until(lambda: "answered" in promus("cron", "show", "plan").stdout)
    assert brain.requests[0].prompt.endswith("Plan\x1b.")
    serving.cancel()
    promus("cron", "remove", "plan", "--yes")
    assert promus.json("cron", "list")["schedules"] == []


async def test_bad_input_fails_with_one_line(config, promus):
    promus("cron", "add", "@daily", "x", "--name", "plan")
    for arguments, complaint in [
        (["add", "@daily", "x", "--name", "plan"], "There is a schedule 'plan'"),
        (["add", "@daily", "x", "--name", "a b"], "cannot name a schedule"),
        (["add", "@daily", " "], "nothing to ask"),
        (["add", "@daily", "x" * 8001], "at most 8,000 characters"),
        (["add", "@daily", "x", "--max-usd", "NaN"], "above zero"),
        (["add", "@daily", "x", "--max-usd", "1,5"], "not a number"),
        (["add", "@daily", "x", "--to", "telegram"], "no channel of this agent"),
        (["remove", "plna"], "Did you mean 'plan'"),
    ]:
        assert complaint in promus.fails("cron", *arguments)
    assert len(promus.json("cron")["schedules"]) == 1
