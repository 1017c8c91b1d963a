"""A made-up user account, so that tests of files and commands never meet the developer's own."""

import os
import tempfile

import psutil
import pytest

from promus_core import OPERATOR, ApprovalsConfig, Config, Grant, Runtime, ToolFinished
from promus_core.testing import ScriptedBrain, call
from promus_core.tools.paths.known import NAMED_BY_VARIABLES
from support.programs import TOOLS


def _modes_bind():
    with tempfile.NamedTemporaryFile() as file:
        os.chmod(file.name, 0)
        return not os.access(file.name, os.R_OK)


needs_modes_to_bind = pytest.mark.skipif(not _modes_bind(), reason="root ignores file modes")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Computer:
    """`home` is `$HOME`, and `project`, inside it, is the current folder."""

    def __init__(self, folder, monkeypatch):
        self.home = folder / "user"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        for name in list(os.environ):
            moves_a_secret = name in NAMED_BY_VARIABLES and name != "PROMUS_HOME"
            if moves_a_secret or name.startswith(("XDG_", "GIT_", "ZDOTDIR")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("PATH", f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.chdir(self.project)


class Model:
    """Plays the model of an agent that has the system plugin, one tool call at a time.

    `answer` is what the operator says to every question, and `asked` holds the questions.
    """

    def __init__(self, mode="off", answer=False, system=None, **settings):
        self.config = Config(
            approvals=ApprovalsConfig(mode=mode),
            plugin={"system": system or {}},
            guests=Grant(tools=["*"]),
            **settings,
        )
        self.answer = answer
        self.asked = []
        self.brain = ScriptedBrain(then="done")
        self.agent = Runtime(self.config, plugins=["system"], brain=self.brain, approve=self._ask)

    async def __aenter__(self):
        await self.agent.__aenter__()
        return self

    async def __aexit__(self, *exception):
        await self.agent.__aexit__(*exception)

    async def attempt(self, tool, /, *, who=OPERATOR, session="chat", **arguments):
        """The `ToolFinished` event."""
        self.brain.add(call(tool, **arguments))
        async with self.agent.stream("Go on.", session=session, principal=who) as events:
            (finished,) = [event async for event in events if isinstance(event, ToolFinished)]
        return finished

    async def use(self, tool, /, **arguments):
        finished = await self.attempt(tool, **arguments)
        assert finished.ok, finished.result
        return finished.result

    async def fail(self, tool, /, **arguments):
        finished = await self.attempt(tool, **arguments)
        assert not finished.ok, finished.result
        return finished.result

    async def _ask(self, request):
        self.asked.append(request)
        return self.answer() if callable(self.answer) else self.answer


def processes_named(marker):
    """This test's own processes, known by a word on their command lines."""
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if marker in " ".join(process.info["cmdline"] or ())]
