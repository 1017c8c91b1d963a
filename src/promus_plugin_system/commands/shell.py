"""Runs commands to their end, and remembers each session's working folder."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from promus_core import Operator, Principal, ToolContext, ToolError
from promus_plugin_system.sandbox import Launch, Sandbox
from promus_plugin_system.settings import Settings

_PASSED_ON = (
    *("USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "XDG_CONFIG_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "CC", "CXX", "DEVELOPER_DIR", "SDKROOT", "JAVA_HOME"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "PYENV_VERSION", "NVM_DIR"),
    *("GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME"),
)
_NOT_A_TERMINAL = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "PYTHONUNBUFFERED": "1",  # or a timeout would lose what it had printed
}
# The project's own Python comes first, as it has the project's packages.
_INTERPRETERS = {
    "python": 'for python in .venv/bin/python python3 {own}; do command -v "$python" >/dev/null '
    '&& exec "$python" -; done',
    "javascript": "exec node -",
}
_SHELL = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"


class Shell:
    def __init__(self, sandbox: Sandbox, settings: Settings) -> None:
        self._sandbox = sandbox
        self._passed_on = (*_PASSED_ON, *settings.env)
        self._folders: dict[tuple[Principal, str], Path] = {}

    def folder(self, ctx: ToolContext) -> Path:
        """Where the session's last command ended, if that is still a folder of the workspace."""
        last = self._folders.get((ctx.principal, ctx.session))
        usable = last and ctx.guard.is_inside(last) and os.path.isdir(last)
        return last if last and usable and ctx.guard.can_see(last) else ctx.workspace

    async def run(self, ctx: ToolContext, command: str, *, network: bool, seconds: float) -> str:
        started_in = self.folder(ctx)
        with tempfile.TemporaryFile() as note:
            # On the command's own line, so that its errors keep their line numbers.
            script = f"trap 'pwd -P 2>/dev/null >/dev/fd/{note.fileno()}' EXIT; {command}"
            text, ok = await self._finish(ctx, script, b"", [note.fileno()], network, seconds)
            ended_in = os.fsdecode(os.pread(note.fileno(), 4096, 0)).removesuffix("\n")
        if ended_in and ended_in != str(started_in):
            self._folders[ctx.principal, ctx.session] = ctx.guard.resolve(ended_in)
            text += f"\n[The next command starts in {self.folder(ctx)}]"
        return _outcome(text, ok)

    async def execute(
        self, ctx: ToolContext, code: str, language: str, *, network: bool, seconds: float
    ) -> str:
        script = _INTERPRETERS[language].format(own=shlex.quote(sys.executable))
        return _outcome(*await self._finish(ctx, script, code.encode(), [], network, seconds))

    def forget(self, principal: Principal) -> None:
        self._folders = {key: path for key, path in self._folders.items() if key[0] != principal}

    async def _finish(
        self,
        ctx: ToolContext,
        script: str,
        given: bytes,
        descriptors: Sequence[int],
        network: bool,
        seconds: float,
    ) -> tuple[str, bool]:
        names = self._passed_on if isinstance(ctx.principal, Operator) else ()
        env = {name: os.environ[name] for name in names if name in os.environ}
        launch = Launch(
            argv=[_SHELL, "-c", script],
            folder=self.folder(ctx),
            env={"LANG": "C.UTF-8", **_NOT_A_TERMINAL, **env},
            network=network,
            descriptors=descriptors,
        )
        async with self._sandbox.start(ctx, launch) as child:
            code = await child.finish(given, seconds)
        notes = [f"Exit code {code}"] if code else []
        if code is None:
            notes.append(f"Timed out after {seconds:g} seconds; its processes were ended")
        notes += child.remarks
        text = "\n".join([child.output.text.rstrip("\n"), *(f"[{note}]" for note in notes)])
        return text, not notes


def _outcome(text: str, ok: bool) -> str:
    if not ok:
        raise ToolError(text.lstrip("\n"))
    return text.lstrip("\n")
