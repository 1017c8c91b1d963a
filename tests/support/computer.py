"""A made-up user account, so that tests of files and commands never meet the developer's own."""

import os

from promus_core.tools.paths.known import NAMED_BY_VARIABLES
from support.programs import TOOLS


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
