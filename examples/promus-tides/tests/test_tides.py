import asyncio

import promus_tides
from promus_tides.tides import as_text

from promus_core import Config
from promus_core.config import StorageConfig
from promus_core.testing import ScriptedBrain, call


def with_tide_at(moment):
    return Config(plugin={"tides": {"stations": {"dover": moment}}})


async def test_the_tool_reports_the_next_tide(make_agent, clock):
    tide = int(clock.now()) + 7200
    steps = call("tides.next", station="dover"), call("tides.next", station="atlantis"), "Done."
    brain = ScriptedBrain(*steps)
    agent = await make_agent(with_tide_at(tide), plugins=[promus_tides], brain=brain)
    await agent.ask("When is high tide?")
    assert brain.results == [as_text(tide), "There is no station 'atlantis'. Known ones: dover."]


async def test_the_listener_wakes_the_agent_before_the_tide(make_agent, clock):
    told = []

    async def notify(notice):
        told.append(notice.message)

    agent = await make_agent(
        with_tide_at(int(clock.now()) + 7200),
        plugins=[promus_tides],
        brain=ScriptedBrain("Move the boat."),
        notify=notify,
    )
    serving = asyncio.create_task(agent.serve())
    await clock.run_until(lambda: told, step=600)
    serving.cancel()
    assert told == ["Move the boat."]


async def test_the_backend_holds_a_whole_agent(make_funded_agent, promus_home):
    settings = {"storage": StorageConfig(backend="logbook")}
    agent = await make_funded_agent(settings, plugins=[promus_tides])
    agent.memory.save("user/boat.md", "Moored at Dover.")
    synced = await agent.sync()
    stored = (promus_home / "logbook.db").read_bytes()
    assert len(stored) > synced.bytes_uploaded > 0
    assert b"Dover" not in stored
