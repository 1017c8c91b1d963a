import itertools
import logging
import subprocess
import sys

import pytest
from aiohttp import web

from promus_core import StorageError
from promus_core.active_host import Takeover, remember_takeover
from promus_core.events import EventQueue, Health
from promus_core.notices import Notices
from promus_core.state import State
from promus_core.testing import ScriptedBrain
from promus_plugin_telegram.records import Records
from support.agents import bytes_under
from support.bot_api import RIVAL, SECRET, TOKEN, Refused


def problem(agent):
    ours = (each for each in agent.require(Health).listeners() if each.listener == "telegram.bot")
    return next((each.problem for each in ours), None)


def failing(status, description, when, **parameters):
    def fault(method, arguments):
        if when(method, arguments):
            raise Refused(status, description, **parameters)

    return fault


async def test_an_hour_of_409_is_unhealthy_says_why_and_alerts_once(api, serve, clock):
    api.fault = failing(409, RIVAL, lambda method, _: method == "getupdates")
    api.write(1, "Anyone?")
    agent, end = await serve(), clock.now() + 3600
    await clock.run_until(lambda: clock.now() > end and api.texts(1), step=60)
    assert "409: another program polls this bot" in problem(agent)
    [alert] = api.texts(1)
    assert problem(agent) in alert

    api.fault = lambda *_: None
    await clock.run_until(lambda: api.texts(1)[1:] == ["Hello."], step=1)
    assert problem(agent) is None


async def test_an_update_is_not_acknowledged_until_it_is_stored(api, serve, clock, monkeypatch):
    def full(*_arguments):
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Records, "store", full)
        api.write(1, "Keep me")
        agent = await serve()
        await clock.run_until(lambda: len(api.calls) > 2, step=1)
        assert "The disk is full." in problem(agent)
        assert len(api.unacknowledged) == 1
    await clock.run_until(lambda: "Hello." in api.texts(1) and not api.unacknowledged, step=1)


async def test_updates_whose_acknowledgement_was_lost_count_once(api, serve, clock):
    api.fault = failing(502, "Bad Gateway", lambda _, arguments: arguments.get("offset"))
    api.write(1, "/new")
    api.write(1, "Once")
    await serve(brain := ScriptedBrain(then="Hello."))
    await clock.run_until(lambda: len(api.refusals) > 3 and len(api.texts(1)) > 1, step=1)
    assert (len(brain.requests), api.texts(1)) == (1, ["This is a new conversation.", "Hello."])


async def test_neither_an_unreadable_update_nor_ids_that_restart_lose_a_message(api, serve, clock):
    api.push(message={"message_id": 1, "dice": {}})
    api.write(1, "Before")
    await serve()
    await clock.run_until(lambda: api.texts(1) and not api.unacknowledged)
    api.update_ids = itertools.count(5)
    api.write(1, "After an idle week")
    await clock.run_until(lambda: len(api.texts(1)) == 2 and not api.unacknowledged)
    assert [arguments.get("offset") for _, arguments in api.calls].count(1002) == 1


async def test_a_reply_cut_off_by_an_outage_and_a_restart_repeats_no_part(api, serve, clock):
    parts = [letter * 4000 for letter in "abc"]
    api.fault = failing(500, "Oops", lambda _, arguments: "bbb" in arguments.get("text", ""))
    first = await serve(ScriptedBrain("\n\n".join(parts)))
    api.write(1, "Go")
    await clock.run_until(lambda: api.refusals)
    await first.__aexit__()
    api.fault = lambda *_: None
    second = await serve(ScriptedBrain())
    await clock.run_until(lambda: not second.require(EventQueue).count())
    assert api.texts(1) == parts


async def test_a_pause_that_telegram_asks_for_is_kept(api, serve, clock, caplog):
    api.fault = failing(429, "Wait", lambda method, _: method == "sendmessage", retry_after=600)
    agent = await serve()
    api.write(1, "Go")
    await clock.run_until(lambda: caplog.text.count("could not deliver") > 2, step=1)
    assert api.refusals == ["Wait"]
    assert agent.require(EventQueue).count() == 1


async def test_a_reply_that_meets_the_rate_limit_goes_on_after_the_pause(api, serve, clock):
    parts = [letter * 4000 for letter in "abcd"]
    await serve(ScriptedBrain("\n\n".join(parts)))
    api.second = 0.45  # slower than the bridge was told
    api.write(1, "Go")
    await clock.run_until(lambda: api.texts(1) == parts)
    assert api.refusals == ["Too Many Requests: retry after 1"]


async def test_a_user_who_blocked_the_bot_holds_nothing_up(api, serve, clock):
    agent = await serve()
    api.blocked.add(2)
    api.write(2, "Go")
    await clock.run_until(lambda: api.refusals and not agent.require(EventQueue).count())


async def test_a_download_is_tried_again_and_keeps_its_place(api, serve, clock):
    outage = [web.Response(status=502, text="Bad Gateway") for _ in range(2)]
    api.fault = lambda method, _: outage.pop() if method == "download" and outage else None
    await serve(ScriptedBrain(then=lambda seen: seen.prompt[-4:]))
    api.write(1, document=api.upload(b"file"))
    api.write(1, "text")
    await clock.run_until(lambda: api.texts(1) == ["file", "text"], step=1)


async def test_a_message_from_before_a_takeover_does_not_wake_the_model(api, serve, clock):
    api.write(1, "Pay the rent", date=int(clock.now()) - 60)
    api.write(1, "Hi")
    agent = await serve(brain := ScriptedBrain("Hello."))
    remember_takeover(agent.require(State), Takeover(1, clock.now() - 30))
    await clock.run_until(lambda: len(api.texts(1)) == 2)
    assert "“Pay the rent” came before I moved" in api.texts(1)[0]
    assert [request.prompt for request in brain.requests] == ["Hi"]


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 401, "text": f'{{"description": "Unauthorized: {TOKEN}"}}'},
        {"status": 200, "text": f"<html>Sign in to see /bot{TOKEN}/getupdates</html>"},
        {"status": 500, "text": f'{{"description": "No route to /bot{TOKEN}"}}'},
        {"status": 200, "text": "x", "headers": {"Content-Encoding": "gzip"}},
    ],
)
async def test_the_token_is_in_no_log_error_or_file(api, serve, clock, caplog, home, answer):
    caplog.set_level(logging.DEBUG)
    api.write(1, document=api.upload(b"file"))
    agent = await serve()
    await clock.run_until(lambda: api.texts(1))
    api.fault = lambda *_: web.Response(**answer)
    api.write(1, "More")
    await clock.run_until(lambda: agent.require(Notices).open() and "notice" in caplog.text, step=9)
    assert "Calling Bot API endpoint" in caplog.text
    assert SECRET not in caplog.text + problem(agent)
    assert SECRET.encode() not in bytes_under(home)


def test_loading_the_plugin_loads_no_client_and_no_parser():
    heavy = "{'telegram', 'httpx', 'aiohttp', 'markdown_it', 'regex', 'cronsim.cronsim'}"
    code = f"import sys, promus_plugin_telegram; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
