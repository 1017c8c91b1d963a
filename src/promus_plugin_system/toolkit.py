"""What the tools work with. Each part, with its libraries, loads when a tool first needs it."""

import pkgutil
import threading
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from promus_core import Config, Principal
from promus_plugin_system.settings import Settings

if TYPE_CHECKING:
    from promus_plugin_system.commands.shell import Shell
    from promus_plugin_system.files.images import ImageReader
    from promus_plugin_system.files.search import Searcher
    from promus_plugin_system.mcp.hub import Hub
    from promus_plugin_system.sandbox import Sandbox
    from promus_plugin_system.web.pages import Pages


class Toolkit:
    def __init__(self, config: Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._owners: list[Any] = []
        self.editing = threading.Lock()
        """Held from reading a file to replacing it, so that no edit overwrites another."""

    @cached_property
    def sandbox(self) -> "Sandbox":
        return cast("Sandbox", self._own("sandbox:Sandbox", self._config))

    @cached_property
    def shell(self) -> "Shell":
        return cast("Shell", self._own("commands.shell:Shell", self.sandbox, self._settings))

    @cached_property
    def pages(self) -> "Pages":
        return cast("Pages", self._own("web.pages:Pages", self._settings))

    @cached_property
    def mcp(self) -> "Hub":
        return cast("Hub", self._own("mcp.hub:Hub", self.sandbox, self._settings.mcp))

    @property
    def search(self) -> "Searcher":
        return cast("Searcher", _load("files.search:search"))

    @property
    def read_image(self) -> "ImageReader":
        return cast("ImageReader", _load("files.images:read_image"))

    def forget(self, principal: Principal) -> None:
        for owner in reversed(self._owners):
            owner.forget(principal)

    async def aclose(self) -> None:
        async with AsyncExitStack() as exits:
            for owner in self._owners:
                if hasattr(owner, "aclose"):
                    exits.push_async_callback(owner.aclose)

    def _own(self, name: str, *arguments: object) -> object:
        self._owners.append(owner := _load(name)(*arguments))
        return owner


def _load(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")
