"""Chooses the sandbox, and starts programs in it."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from promus_core import Config, Operator, Principal, ToolContext, ToolError
from promus_core.files import make_private_folder
from promus_plugin_system.programs import find_program
from promus_plugin_system.sandbox.bubblewrap import Bubblewrap
from promus_plugin_system.sandbox.process import Child, Launch, spawn
from promus_plugin_system.sandbox.repositories import Repositories
from promus_plugin_system.sandbox.seatbelt import Seatbelt
from promus_plugin_system.sandbox.view import guest_view, operator_view

_GUESTS_PATH = f"{sys.base_prefix}/bin:/usr/local/bin:/usr/bin:/bin"
# In place of the system's file, so that the operator's own name comes first.
_GIT_DEFAULTS = """\
[user]
    name = Promus agent
    email = agent@promus.invalid
[include]
    path = /etc/gitconfig
"""
# Signing keys are hidden, and packing in the background would be cut short.
_GIT_OVERRIDES = "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'"


class Sandbox:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._enforcer: Bubblewrap | Seatbelt | None = None
        self._repositories = Repositories()
        self._scratch: dict[tuple[Principal, Path, str], TemporaryDirectory[str]] = {}
        self.problem = 'the config says sandbox = "none"' if config.sandbox == "none" else None
        """Why there is no sandbox, once `confines` has looked for one."""

    def confines(self, ctx: ToolContext) -> bool:
        """Whether programs run in a sandbox. Raises `ToolError` for a guest or peer if not."""
        if not (self._enforcer or self.problem):
            self._look(ctx)
        if not (self._enforcer or isinstance(ctx.principal, Operator)):
            raise ToolError("There is no sandbox here, so only the operator can run programs.")
        return self._enforcer is not None

    @asynccontextmanager
    async def start(
        self, ctx: ToolContext, launch: Launch, *, trusted: bool = False
    ) -> AsyncIterator[Child]:
        """The program gets `launch.env`, and the few variables that say where things are."""
        operator = isinstance(ctx.principal, Operator)
        base = {"PATH": os.pathsep.join(os.get_exec_path()), "HOME": str(Path.home())}
        enforcer = None if trusted or not self.confines(ctx) else self._enforcer
        if enforcer is None:
            async with spawn(attrs.evolve(launch, env=base | dict(launch.env))) as child:
                yield child
            return

        scratch = self._scratch_folder(ctx, launch.scratch)
        temporary = enforcer.temporary_folder(scratch)
        base = base if operator else {"PATH": _GUESTS_PATH, "HOME": str(temporary)}
        launch = attrs.evolve(launch, env=base | _writing_to(temporary) | dict(launch.env))
        remarks: list[str] = []
        async with AsyncExitStack() as exits:
            if operator:
                protection = self._repositories.protect(ctx.guard)
                exits.callback(
                    lambda: remarks.extend(self._repositories.repair(ctx.guard, protection))
                )
                view = await asyncio.to_thread(
                    operator_view, self._config, ctx.guard, protection.frozen, protection.pinned
                )
            else:
                view = await asyncio.to_thread(guest_view, self._config, ctx.guard)
            with ExitStack() as opened:
                wrapped = enforcer.wrap(launch, view, scratch, opened)
                starting = spawn(wrapped, supervised=enforcer.supervises)
                child = await exits.enter_async_context(starting)
            child.remarks = remarks
            yield child

    def forget(self, principal: Principal) -> None:
        for key in [key for key in self._scratch if key[0] == principal]:
            self._scratch.pop(key).cleanup()

    async def aclose(self) -> None:
        while self._scratch:
            await asyncio.to_thread(self._scratch.popitem()[1].cleanup)

    def _look(self, ctx: ToolContext) -> None:
        kind = Seatbelt if sys.platform == "darwin" else Bubblewrap
        if (program := find_program(kind.name, ctx.guard)) is None:
            self.problem = f"{kind.name} is not on PATH outside the workspace: {kind.advice}"
        else:
            try:
                trial = kind(program).try_out()
                failure = trial.returncode and (
                    trial.stderr.decode(errors="replace") or "no reason"
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                failure = str(error)
            if not failure:
                self._enforcer = kind(program)
                return
            self.problem = f"{kind.name} fails ({failure.strip():.200}): {kind.advice}"

    def _scratch_folder(self, ctx: ToolContext, name: str) -> Path:
        """It lasts as long as the agent runs. A guest's lies where no other tool can look."""
        key = (ctx.principal, ctx.workspace, name)
        if key not in self._scratch or not os.path.isdir(self._scratch[key].name):
            parent = None
            if not isinstance(ctx.principal, Operator):
                make_private_folder(parent := self._config.folder.scope(ctx.principal))
            self._scratch[key] = TemporaryDirectory(
                prefix=".promus-", dir=parent, ignore_cleanup_errors=True
            )
            Path(self._scratch[key].name, ".gitconfig-defaults").write_text(_GIT_DEFAULTS)
        return Path(self._scratch[key].name).resolve()


def _writing_to(temporary: Path) -> dict[str, str]:
    """Variables that let ordinary programs work though the home folder is read-only."""
    return {
        "TMPDIR": str(temporary),
        "XDG_CACHE_HOME": f"{temporary}/.cache",
        "npm_config_cache": f"{temporary}/.cache/npm",
        "UV_TOOL_DIR": f"{temporary}/.cache/uv-tools",
        "GIT_CONFIG_SYSTEM": f"{temporary}/.gitconfig-defaults",
        "GIT_CONFIG_PARAMETERS": _GIT_OVERRIDES,
    }
