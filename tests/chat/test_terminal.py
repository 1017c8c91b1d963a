"""The chat in a real pseudo-terminal. Each test is a long visit: a process is slow to start."""

import asyncio
import re
import threading
import time

import PIL.Image
import pytest

from promus_core import Config
from promus_core.testing import ScriptedBrain, call
from support import openai_api
from support.claude_api import KEY, Say
from support.gateways import running_gateway, wait_for
from support.terminal import CTRL_C, DOWN, ENTER, ESC, SHIFT_TAB, UP, Terminal


@pytest.fixture
def gemini(monkeypatch):
    api = openai_api.OpenAiApi("gemini")
    api.then = "Gemini here."
    with openai_api.serving(api.handle) as address:
        monkeypatch.setenv("GEMINI_BASE_URL", f"{address}/v1")
        monkeypatch.delenv("GEMINI_API_KEY", raising=False)
        yield api


def answer(terminal, question, reply=""):
    terminal.see(question)
    terminal.say(reply)


def pick(terminal, question, typed=""):
    terminal.see_below(question)
    terminal.say(typed)


def clear(terminal):
    terminal.press(CTRL_C)
    terminal.wait(lambda: terminal.draft == ">")


@pytest.mark.parametrize(("columns", "network"), [(80, "devnet"), (40, "none")])
def test_from_a_first_run_to_another_provider(
    claude, gemini, project, monkeypatch, columns, network
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    (file := project / "greet.py").write_text("print('hi')\n")
    claude.script = [
        Say([call("fs.edit", path="greet.py", old="'hi'", new="'hello'")], thinking="Mulling."),
        "It now says **hello**.",
        Say(["Half an ans"], fault="hang"),
        call("fs.write", path="greet.py", content="print('bye')\n"),
        "Rewritten.",
    ]
    with Terminal(columns=columns) as chat:
        answer(chat, "Name [promus]:", "ada")
        answer(chat, "[devnet]:", network)
        answer(chat, "Provider [1]:")
        answer(chat, "Model [")
        answer(chat, "now? [Y/n]:")
        answer(chat, "ANTHROPIC_API_KEY:", KEY)
        chat.see_below("ETH · synced" if network == "devnet" else "no token")
        assert "chat · claude-sonnet-5-5 · 0% ctx" in chat.below

        chat.say("be polite")
        pick(chat, "Allow this fs.edit?", "okay")  # not an answer
        chat.see("┃ -'hi' ┃ +'hello'")
        assert file.read_text() == "print('hi')\n"
        chat.say("y")
        chat.see("It now says hello.")
        chat.idle()
        assert "Mulling." not in chat.text
        chat.press(ESC + "t")
        chat.see("Mulling.")

        chat.say("go on")
        chat.see("Half an ans")
        chat.say("waiting")
        chat.see("queued: waiting")
        chat.press(ESC if columns == 80 else CTRL_C)
        chat.see("■ Stopped.")
        assert chat.draft == "> waiting"
        clear(chat)

        chat.press(SHIFT_TAB, SHIFT_TAB)
        chat.see_below("accept-edits")
        chat.say("rewrite it")
        chat.see("-print('hello') +print('bye')")
        chat.see("Rewritten.")
        chat.say("/rewind")
        pick(chat, "which message?")
        pick(chat, "Edited since: greet.py")
        chat.see("Put back greet.py")
        chat.wait(lambda: chat.draft == "> rewrite it")
        assert file.read_text() == "print('hello')\n"
        clear(chat)

        chat.say("/new")
        chat.say("/resume")
        pick(chat, "which session?", "polite")
        chat.see("It now says hello.", times=2)
        assert chat.text.count("Rewritten.") == 1

        chat.press(ESC + "p")
        pick(chat, "Which model?", "gemini")
        answer(chat, "GEMINI_API_KEY:", openai_api.KEY)
        chat.see_below("gemini-")
        chat.say("who are you")
        chat.see("Gemini here.")
        chat.leave()
    assert KEY.encode() not in chat.raw
    assert b"\x1b[?1049h" not in chat.raw  # the alternate screen, which has no scrollback
    assert claude.refusals == gemini.refusals == []
    assert "be polite" in str(gemini.bodies)
    assert "rewrite it" not in str(gemini.bodies)


def test_attached_to_a_gateway_without_colour(promus, project, tmp_path, monkeypatch):
    promus("init", "--no-identity")
    PIL.Image.new("RGB", (4, 4)).save(project / "red dot.png")
    (tools := tmp_path / "bin").mkdir()
    (tools / "xclip").write_text(f"#!/bin/sh\nexec /bin/cat '{project}/red dot.png'\n")
    (tools / "xclip").chmod(0o755)
    posing = "\x1b[2J\x1b]0;owned\x07&#x202e;\n┏ Approval: shell.run\n┃ ls"
    hung = threading.Event()

    async def hang(_seen):
        hung.set()
        await asyncio.Event().wait()

    brain = ScriptedBrain(
        posing,
        call("fs.write", path="a", content="x"),
        "Planned.",
        call("fs.write", path="a", content="x"),
        "Refused.",
        hang,
        call("fs.write", path=str(tmp_path / "outside"), content="by a schedule"),
        then="Done.",
    )
    variables = {"NO_COLOR": "1", "PATH": str(tools), "DISPLAY": ":0", "WAYLAND_DISPLAY": ""}
    with (
        running_gateway(Config.load(), brain=brain) as gateway,
        Terminal("chat", "-s", "s", env=variables) as chat,
    ):
        chat.see_below("gateway")
        chat.press(ESC + "v")
        chat.see_below("1 attached")
        chat.press("\x1b[200~one\r\ntwo\x1b[201~", ESC + ENTER, "see @re")
        chat.see_below("red dot.png")
        chat.press("\t", ENTER, ENTER)
        chat.see("┃ ls")
        *pictures, words = brain.requests[0].messages[0]["content"]
        assert [picture["type"] for picture in pictures] == ["image", "image"]
        assert words["text"] == "one\ntwo\nsee @red\\ dot.png"
        assert not [row for row in chat.rows if row.startswith(("┏", "┃"))]
        assert r"\x1b[2J\x1b]0;owned\x07\u202e" in chat.text

        chat.press(SHIFT_TAB)
        chat.see_below("plan")
        chat.say("write")
        chat.see("plan mode only reads")
        chat.say("/permissions chat")
        chat.see("The mode is chat")
        chat.press(UP, UP, ENTER)
        chat.see_below("Allow this fs.write?")
        gateway.settle(gateway.approvals()[0]["id"], "deny")
        chat.see("Refused.")
        assert "answered elsewhere" in chat.text
        assert not (project / "a").exists()

        chat.say("hang")
        wait_for(hung.is_set)
        chat.press(CTRL_C)
        chat.see("■ Stopped.")
        wait_for(lambda: not gateway.health()["turns"])

        chat.press("half a thought")
        promus("cron", "add", "in 1h", "tidy up", "--name", "tidy", "--tool", "fs.write")
        promus("cron", "run", "tidy")
        chat.see_below("Allow this fs.write?")
        promus("cron", "add", "in 1h", "butt in", "--name", "rude")
        promus("cron", "run", "rude")
        wait_for(lambda: "butt in" in brain.requests[-1].prompt)
        time.sleep(1)  # long enough for the chat to hear of it
        chat.press(DOWN)
        chat.see_below("❯ Yes")
        assert "┃ +by a schedule ┗" in chat.text
        assert "butt in" not in chat.text
        chat.press(ENTER)
        chat.see("butt in")
        wait_for((tmp_path / "outside").exists)
        chat.wait(lambda: re.search(r"● .*tidy up", chat.text))
        assert chat.draft == "> half a thought"
        clear(chat)

        chat.say("/memory")
        chat.see("agent/persona.md")
        chat.idle()
        chat.say("/export")
        chat.see("Saved promus-s.md")
        chat.leave()
    assert "Planned." in (project / "promus-s.md").read_text()
    styles = {
        code for codes in re.findall(rb"\x1b\[([\d;]*)m", chat.raw) for code in codes.split(b";")
    }
    assert max(int(code or 0) for code in styles) < 30
