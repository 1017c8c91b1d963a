"""Which files a principal's tools may touch."""

from functools import cached_property
from pathlib import Path

from promus_core.config import Config
from promus_core.errors import ToolError
from promus_core.files import make_private_folder
from promus_core.home import devnet_folder
from promus_core.principals import Operator, Principal


class PathGuard:
    """`launch_folder` is where the operator started the agent, or None for an unattended turn."""

    def __init__(self, config: Config, principal: Principal, launch_folder: Path | None) -> None:
        self._config = config
        self._principal = principal
        self._launch_folder = launch_folder

    @cached_property
    def roots(self) -> tuple[Path, ...]:
        """The workspace: the working folder, then any that the config lists."""
        if not isinstance(self._principal, Operator):
            return (self._own_folder(),)
        listed = [Path(folder).expanduser().resolve() for folder in self._config.workspace]
        launch = self._launch_folder and self._launch_folder.resolve()
        first = launch if launch and self._can_be_workspace(launch) else self._own_folder()
        return (first, *filter(self._can_be_workspace, listed))

    def check(self, path: Path, *, write: bool) -> bool:
        """Whether `path` is in the workspace. Raises `ToolError` if no approval could allow it."""
        real = (self.roots[0] / path).resolve()
        if self._is_hidden(real) and not real.is_relative_to(self._own_path):
            raise ToolError(f"{path} holds Promus's own state, which no tool may touch.")
        inside = any(real.is_relative_to(root) for root in self.roots)
        if not inside and not isinstance(self._principal, Operator):
            raise ToolError(f"{path} is outside your workspace.")
        return inside

    @cached_property
    def _own_path(self) -> Path:
        return self._config.folder.workspace(self._principal).resolve()

    def _own_folder(self) -> Path:
        make_private_folder(self._own_path)
        return self._own_path

    def _can_be_workspace(self, folder: Path) -> bool:
        return not (Path.home().resolve().is_relative_to(folder) or self._is_hidden(folder))

    def _is_hidden(self, real: Path) -> bool:
        home = self._config.home
        return any(real.is_relative_to(top.resolve()) for top in (home, devnet_folder(home)))
