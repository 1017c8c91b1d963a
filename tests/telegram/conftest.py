import asyncio
import os

import pytest

from promus_core import Config
from promus_core.pairing import Pairing
from promus_core.testing import ScriptedBrain
from support.bot_api import TOKEN, running_bot_api


@pytest.fixture
def api(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TELEGRAM_")]:
        monkeypatch.delenv(name)
    with running_bot_api() as api:
        yield api


@pytest.fixture
async def serve(api, make_agent, monkeypatch):
    """Serves an agent for which user 1 is the operator and user 2 a guest."""
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    serving = []

    async def start(brain=None, *, tools=(), **settings):
        bridge = {"api_url": api.url, "pace_seconds": api.second}
        settings |= {"plugin": {"telegram": bridge}, "tools": {"cron.*": True}}
        config = Config(plugins=["telegram"], **settings)
        agent = await make_agent(config, brain=brain or ScriptedBrain(then="Hello."), tools=tools)
        agent.require(Pairing).admit("telegram", "1", "operator")
        agent.require(Pairing).admit("telegram", "2", "guest")
        serving.append(asyncio.create_task(agent.serve()))
        return agent

    yield start
    for task in serving:
        task.cancel()
    await asyncio.gather(*serving, return_exceptions=True)
