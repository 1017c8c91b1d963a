import asyncio
import stat

import pytest

from promus_core import Config, ConfigError, Runtime, create_agent
from promus_core.events import Health
from promus_core.pairing import Pairing
from promus_core.testing import ScriptedBrain
from promus_plugin_telegram import Settings
from support.bot_api import SECRET, TOKEN


@pytest.fixture
async def setup(api, promus):
    """Runs `setup` for a new agent, against the stand-in."""
    await create_agent("ada", identity=False, plugins=())

    def run(*arguments, token=TOKEN, how=promus, **options):
        return how("telegram", "setup", "--api-url", api.url, *arguments, input=token, **options)

    return run


async def test_setup_status_and_remove(api, setup, promus, home, make_agent, clock, monkeypatch):
    assert promus.json("telegram", "status")["enabled"] is False
    result = setup(token=f" bot{TOKEN}\r\n")
    assert "@stand_in_bot" in result.stdout
    assert "promus gateway start" in result.stdout
    assert {"new", "stop", "status", "pause"} <= set(api.menu)
    assert stat.S_IMODE((home / ".env").stat().st_mode) == 0o600
    config = Config.load()
    assert config.plugins == ("telegram",)
    assert SECRET not in result.output + config.folder.config_file.read_text()
    assert "The gateway is not running" in promus.json("telegram", "status")["problem"]

    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    agent = await make_agent(config, brain=ScriptedBrain())
    serving = asyncio.create_task(agent.serve())
    api.write(5, "Hi")
    await clock.run_until(lambda: api.texts(5))
    assert "No operator is paired" in promus("telegram", "status").stdout
    agent.require(Pairing).approve(agent.require(Pairing).waiting()[0].code, "operator")
    assert promus.json("telegram", "status")["healthy"] is True
    [check] = agent.plugin_checks().values()
    assert (await check()).detail == "@stand_in_bot is listening, with 1 paired."
    api.webhook = "https://other.example"
    api.write(5, "/help")
    await clock.run_until(lambda: not all(one.healthy for one in agent.require(Health).listeners()))
    assert "unhealthy: Telegram answers 409" in promus("telegram", "status").stdout
    serving.cancel()

    promus("telegram", "remove", code=2)
    promus("telegram", "remove", "--yes")
    assert Config.load().plugins == ()
    assert SECRET not in (home / ".env").read_text()
    assert agent.require(Pairing).admitted() == []


async def test_a_bad_token_or_a_bot_in_use_changes_nothing(api, setup, promus, home):
    assert "no bot token" in setup(token="hunter2", how=promus.fails)
    refusal = setup(token=f"1:{SECRET}", how=promus.fails)
    assert "refuses the bot's token" in refusal
    assert SECRET not in refusal
    assert "There is no token" in setup(token="", code=2).stderr
    api.webhook = "https://other.example"
    assert "--replace-webhook" in setup(how=promus.fails)
    assert (Config.load().plugins, (home / ".env").exists()) == ((), False)
    setup("--replace-webhook", "--operator", "5")
    assert api.webhook == ""
    async with Runtime(Config.load()) as agent:
        assert [(p.identity, p.role) for p in agent.require(Pairing).admitted()] == [
            ("5", "operator")
        ]


async def test_a_token_can_be_replaced_and_two_agents_keep_theirs_apart(api, setup, promus, home):
    setup()
    api.token = renewed = f"{TOKEN}x"
    setup(token=renewed)
    await create_agent("bob-2", identity=False, plugins=())
    as_bob = {"env": {"PROMUS_AGENT": "bob-2"}}
    assert "The agent ada uses that bot" in setup(token=renewed, how=promus.fails, **as_bob)
    api.token = f"8:{SECRET}"
    assert setup(token=api.token, how=promus.json, **as_bob)["variable"] == "TELEGRAM_BOB_2_TOKEN"
    promus("telegram", "remove", "--yes", **as_bob)
    assert (home / ".env").read_text() == f"TELEGRAM_BOT_TOKEN='{renewed}'\n"


@pytest.mark.parametrize(
    "wrong",
    [
        {"api_url": "http://bots.example"},
        {"token_variable": "ANTHROPIC_API_KEY"},
        {"pace_seconds": 0},
    ],
)
def test_settings_that_would_expose_a_secret_or_flood_are_refused(wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        Settings(**wrong)
