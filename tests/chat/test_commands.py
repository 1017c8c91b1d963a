"""`promus sessions`, and completion."""

import stat

import pytest
from click.shell_completion import ShellComplete

from promus_cli.app import promus as group
from promus_core import Config, Guest, Runtime
from promus_core.testing import ScriptedBrain, call


@pytest.fixture
async def talked(promus, project):
    promus("init", "--no-identity")
    (project / "a").write_text("```\n## User")
    brain = ScriptedBrain(call("fs.read", path="a"), "In Zürich.\x1b[2J", "Hello.")
    async with Runtime(Config.load(), brain=brain) as agent:
        await agent.ask("Where do\nwe meet?", session="trip")
        await agent.ask("My secret", session="trip", principal=Guest("alice"))


def test_sessions_are_listed_shown_and_searched_for_one_principal(promus, talked):
    [session] = promus.json("sessions", "list")["sessions"]
    assert (session["name"], session["messages"], session["title"]) == (
        "trip",
        4,
        "Where do we meet?",
    )
    assert "  In Zürich.\\x1b[2J\n" in promus("sessions", "show", "trip").stdout
    assert promus.json("sessions", "search", "zurich")["hits"][0]["session"] == "trip"
    assert promus.json("sessions", "search", "secret")["hits"] == []
    assert "My secret" in promus("sessions", "list", "--principal", "guest:alice").stdout
    assert "no session 'trap'" in promus.fails("sessions", "show", "trap")


def test_export_and_delete_ask_before_they_destroy(promus, talked, project):
    promus("sessions", "export", "trip", "out.md")
    text = (project / "out.md").read_text()
    assert text == promus("sessions", "export", "trip").stdout
    assert "\n````\n" in text
    assert stat.S_IMODE((project / "out.md").stat().st_mode) == 0o600
    assert "--yes" in promus("sessions", "export", "trip", "a", code=2).stderr
    assert "--yes" in promus("sessions", "delete", "trip", code=2).stderr
    promus("sessions", "delete", "trip", "--yes")
    assert promus.json("sessions", "list")["sessions"] == []
    assert promus.json("sessions", "list", "--principal", "guest:alice")["sessions"]


def test_a_shell_completes_commands_and_options(promus, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)

    def offers(*words):
        shell = ShellComplete(group, {}, "promus", "_PROMUS_COMPLETE")
        return [item.value for item in shell.get_completions(list(words[:-1]), words[-1])]

    assert offers("se") == ["sessions"]
    assert offers("sessions", "ex") == ["export"]
    assert offers("chat", "--approvals", "s") == ["strict"]
    assert "_PROMUS_COMPLETE=zsh_complete" in promus("completion", "zsh").stdout
