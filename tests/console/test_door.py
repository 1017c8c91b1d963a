"""Who gets in, and the command."""

import json
import re
import signal
import subprocess
import sys

import aiohttp
import pytest
from yarl import URL

from promus_cli.console import open_console
from promus_core import ConfigError, Runtime, create_agent


def browser():
    return aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))


async def test_a_change_needs_the_cookie_the_path_the_origin_and_the_token():
    config = await create_agent("plain", identity=False, plugins=())
    async with open_console() as link, browser() as operator, browser() as stranger:
        origin = URL(link).origin()
        assert origin.host == "127.0.0.1"
        assert (await stranger.get(link + "é")).status == 403
        assert (await stranger.get(link, headers={"Host": "elsewhere.example"})).status == 403
        page = await operator.get(link)
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        token = re.search('name="token" content="(.*?)"', await page.text())[1]
        for url in (link, origin, page.url, origin / "static/none", origin / "enter/a/b"):
            for headers in ({}, {"Promus-Token": "a"}):
                refusal = await stranger.get(url, headers=headers)
                assert refusal.status in (403, 404)
                text = await refusal.text()
                assert token not in text
                assert page.url.path not in text

        pause = page.url / "agents/plain/money/pause"
        right = {"Origin": str(origin), "Promus-Token": token}
        assert (await stranger.post(pause, headers=right)).status == 403
        for wrong in (
            {"Origin": str(origin)},
            {"Promus-Token": token},
            right | {"Promus-Token": token[::-1]},
            right | {"Origin": "http://127.0.0.1:1"},
            right | {"Origin": "null"},
            right | {"Host": f"elsewhere.example:{origin.port}"},
            right | {"Sec-Fetch-Site": "same-site"},
        ):
            assert (await operator.post(pause, headers=wrong)).status == 403
        async with Runtime(config) as agent:
            assert not (await agent.status()).paused
            assert (await operator.post(pause, headers=right)).status == 200
            assert (await agent.status()).paused


async def test_bad_input_is_answered_with_its_cause():
    await create_agent("plain", identity=False, plugins=())
    async with open_console() as link, browser() as operator:
        root = (await operator.get(link)).url
        for path, cause in {
            "nobody/overview": "nobody",
            "plain/memory?start=-1": "whole number",
            "plain/memory?in=shared": "no partition",
            "plain/memory/note?path=../../keys.json": "Cannot use the path",
            "plain/memory/note?path=agent/persona.md&version=../x": "version",
            "plain/memory/versions": "has no token",
            "plain/money?days=5": "Choose a period",
        }.items():
            answer = await operator.get(f"{root}agents/{path}")
            assert (answer.status, cause in await answer.text()) == (400, True), path
        with pytest.raises(ConfigError, match="another --port"):
            async with open_console(port=root.port):
                pass


async def test_the_command_prints_its_link_and_serves_until_it_is_stopped():
    command = [sys.executable, "-m", "promus_cli", "console", "--no-open", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            async with browser() as operator:
                page = await operator.get(json.loads(process.stdout.readline())["url"])
                assert "No agent is here yet" in await page.text()
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
