"""What a tool knows about the call that it serves."""

from pathlib import Path

import attrs

from promus_core.context import PluginContext
from promus_core.principals import Principal
from promus_core.tools.paths import PathGuard


@attrs.frozen
class ToolContext(PluginContext):
    """Annotate a tool's parameter with this to receive it. The model never sees or sets it."""

    principal: Principal
    session: str
    guard: PathGuard
    tools: tuple[str, ...] = ()
    """The names of the tools that this turn is offered. Work that it hands on gets no others."""

    @property
    def workspace(self) -> Path:
        """The folder that relative paths start from. Each guest and peer has its own."""
        return self.guard.roots[0]
