"""Turns through the Unix socket."""

import asyncio
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pexpect
import pytest

from promus_core import BrainUnavailable, Config, Effect, ToolContext, hookimpl, tool
from promus_core.gateway import GatewayError, GatewayFolder, gateway_status, run_gateway
from promus_core.testing import ScriptedBrain, call
from support.cli import COMMAND
from support.gateways import new_id, reply_of, running_gateway, wait_for


@tool(effect=Effect.EXEC)
def locate(ctx: ToolContext) -> str:
    return f"in {ctx.workspace}"


def locate_then_tell(seen):
    return seen.results[0] if seen.results else call("locate")


def echo(seen):
    return f"{seen.prompt} ({len(seen.messages)})"


def test_ask_and_chat_attach_with_piped_input_and_sessions(promus, config):
    with running_gateway(config, brain=ScriptedBrain(then=echo)):
        assert stat.S_IMODE(GatewayFolder(config).socket.stat().st_mode) == 0o600
        first = promus.json("ask", "Sum", input="a log")
        assert (first["text"], first["usage"]["cost_usd"]) == ("Sum\n\na log (1)", "0")
        chat = promus("chat", "--session", first["session"], input="more\nagain\n")
        assert chat.stdout == "more (3)\nagain (5)\n"
        assert "no API key" in promus.fails("ask", "hi", "--no-gateway")
    assert not GatewayFolder(config).socket.exists()


def test_each_caller_has_its_own_folder_and_mode(promus, config, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    brain = ScriptedBrain(then=locate_then_tell)
    with running_gateway(config, brain=brain, tools=[locate]) as client:
        assert promus("ask", "go", "--approvals", "off").stdout == f"in {project}\n"
        assert "nobody is there to ask" in promus("ask", "go").stdout
        own = reply_of(client, "go", approvals="off")
        assert own.startswith(f"in {config.folder.workspaces}")


def test_a_terminal_answers_its_own_call_or_sees_it_answered_elsewhere(promus, config, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")  # which gets the line-by-line chat
    brain = ScriptedBrain(then=locate_then_tell)
    with (
        running_gateway(config, brain=brain, tools=[locate]),
        pexpect.spawn(COMMAND[0], [*COMMAND[1:], "chat"], encoding="utf-8", timeout=30) as chat,
    ):
        chat.sendline("one")
        chat.expect_exact("[N]o: ")
        chat.sendline("y")
        chat.expect("in /")
        chat.sendline("two")
        chat.expect_exact("[N]o: ")
        [waiting] = promus.json("approvals")["approvals"]
        promus("approvals", "deny", waiting["id"])
        chat.expect("answered elsewhere")
        chat.expect("the operator said no")
        chat.sendline("three")
        chat.expect_exact("[N]o: ")
        chat.sendintr()
        chat.expect_exact("[stopped]")
        wait_for(lambda: not promus.json("approvals")["approvals"])


def test_two_waiting_calls_are_settled_one_by_one_from_any_terminal(promus, config):
    brain = ScriptedBrain(then=locate_then_tell)
    with (
        running_gateway(config, brain=brain, tools=[locate]) as client,
        ThreadPoolExecutor() as pool,
    ):
        replies = {s: pool.submit(reply_of, client, "go", session=s, attended=True) for s in "ab"}
        wait_for(lambda: len(client.approvals()) == 2)
        ids = {waiting["session"]: waiting["id"] for waiting in client.approvals()}
        assert ids["a"] in promus("approvals").stdout
        assert "more of the ID" in promus.fails("approvals", "approve", "")
        promus("approvals", "approve", ids["b"][:8], "--always")
        assert replies["b"].result().startswith("in /")
        assert "ended: approved" in promus.fails("approvals", "approve", ids["b"])
        assert [waiting["id"] for waiting in client.approvals()] == [ids["a"]]
        assert client.settle(ids["a"], "deny")
        assert "said no" in replies["a"].result()
        assert reply_of(client, "go").startswith("in /")
        assert promus.json("approvals", "standing", "--revoke", 1) == {"standing": []}
        assert "nobody is there" in reply_of(client, "go")


def test_a_stream_resumes_where_it_broke_and_a_turn_never_runs_twice(config):
    brain, turn_id = ScriptedBrain("one two three"), new_id()
    path, body = f"/v1/turns/{turn_id}", {"text": "hi"}
    with running_gateway(config, brain=brain) as client:
        broken = client._stream(path, body, "")
        _started, (last_id, first) = islice(broken, 2)
        broken.close()
        rest = [message["text"] for _id, message in client._stream(path, body, last_id)]
        assert [first["text"], *rest] == ["one", " two", " three", "one two three"]
    with running_gateway(config, brain=brain) as client:
        again = [message for _id, message in client._stream(path, body, last_id)]
    assert [message["type"] for message in again] == ["retrying", "started", "finished"]
    assert (again[-1]["text"], len(brain.requests)) == ("one two three", 1)


def test_a_failed_turn_is_one_line_and_is_not_asked_twice(promus, config):
    with running_gateway(config, brain=ScriptedBrain(BrainUnavailable("Try later."), echo)):
        assert promus.fails("ask", "hi", "-s", "s") == "Error: Try later."
        assert promus("ask", "hi", "-s", "s").stdout == "hi (1)\n"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"text": " "}, "nothing to ask"),
        ({"text": 7}, "Expected `str`"),
        ({"text": "a", "principal": "operator"}, "unknown field"),
        ({"text": "a", "folder": "relative"}, "absolute path"),
        ({"text": "a", "max_usd": "NaN"}, "max_usd|NaN"),
        ({"text": "a", "images": [{"data": "", "media_type": "text/html"}]}, "cannot be shown"),
    ],
)
def test_a_bad_request_is_refused_with_the_cause(home, fields, words):
    with running_gateway(Config(), brain=ScriptedBrain()) as client:
        with pytest.raises(GatewayError, match=words):
            list(client.turn(new_id(), **fields))
        assert client.health()["healthy"]


def test_a_changed_config_holds_from_the_next_step(promus, config):
    thinking, changed = threading.Event(), threading.Event()

    async def slow(_seen):
        thinking.set()
        await asyncio.to_thread(changed.wait)
        return call("locate")

    brain = ScriptedBrain(slow, then=lambda seen: f"{seen.offers('locate')} {seen.results}")
    with (
        running_gateway(config, brain=brain, tools=[locate]) as client,
        ThreadPoolExecutor() as pool,
    ):
        under_way = pool.submit(reply_of, client, "go", approvals="off")
        thinking.wait()
        config.folder.config_file.write_text("[tools]\nlocate = false\n")
        following = pool.submit(reply_of, client, "go")
        threading.Timer(0.2, changed.set).start()
        assert following.result() == "False []"
        assert under_way.result().startswith("False ['locate was not run")

        config.folder.config_file.write_text("[tols]\n")
        with pytest.raises(GatewayError, match="Did you mean 'tools'"):
            reply_of(client, "go")
        assert not gateway_status(config).healthy
        config.folder.config_file.write_text("")
        assert reply_of(client, "go") == "True []"
        assert gateway_status(config).notices == ()


def test_stopping_lets_a_turn_finish_and_frees_one_that_waits_for_approval(config):
    async def slow(_seen):
        await asyncio.sleep(0.2)
        return "done"

    brain = ScriptedBrain(call("locate"), slow, then=locate_then_tell)
    with (
        running_gateway(config, brain=brain, tools=[locate]) as client,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(reply_of, client, "go", attended=True)
        wait_for(client.approvals)
        thinking = pool.submit(reply_of, client, "go")
        wait_for(lambda: len(brain.requests) == 2)
        client.stop()
        assert thinking.result() == "done"
        assert "had to restart" in waiting.result()


def test_status_says_which_listener_is_down_and_why(promus, config):
    class Bot:
        name = "bot"

        @hookimpl
        def register_listeners(self, listeners):
            listeners.add(self)

        async def listen(self, ctx):
            ctx.report_failure("409 from https://bots.example/bot123456:AAbbCCddEEffGGhhIIjj/get")
            await asyncio.Event().wait()

    assert "not running" in promus.fails("gateway", "status")
    with running_gateway(config, brain=ScriptedBrain(), plugins=[Bot()]):
        shown = promus("gateway", "status", code=1).stdout
        assert "bot.bot is down: 409 from https://bots.example/[redacted]/get" in shown
        with pytest.raises(GatewayError, match="already running"):
            asyncio.run(run_gateway(config))


def test_the_socket_lies_in_the_home_however_deep_that_is(tmp_path):
    config = Config(home=tmp_path / ("deep" * 40))
    with running_gateway(config, brain=ScriptedBrain("hello")) as client:
        assert reply_of(client, "hi") == "hello"
        assert GatewayFolder(config).socket.is_socket()
