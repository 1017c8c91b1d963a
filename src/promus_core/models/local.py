"""A GGUF file as a brain."""

from collections.abc import Callable
from pathlib import Path

import attrs

from promus_core.brain import BrainEvent, BrainUnavailable, Completion, ModelRequest
from promus_core.brain.chat import ChatBrain
from promus_core.brain.models import facts_for
from promus_core.config import ModelConfig
from promus_core.errors import ConfigError
from promus_core.models.server import LocalServer, start_server


class LocalBrain:
    """Starts the file's server when it is first asked, and again if that has stopped."""

    def __init__(self, settings: ModelConfig, home: Path) -> None:
        self.model = Path(settings.model or "").name.removesuffix(".gguf")
        self.context_window = facts_for(self.model, settings).context_window
        self._settings = settings
        self._home = home
        self._brains: dict[LocalServer, ChatBrain] = {}

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        try:
            server = await start_server(self._home, self._settings)
        except ConfigError as error:  # the file may be on a disk that comes back
            raise BrainUnavailable(str(error)) from error
        if server not in self._brains:
            self.context_window = server.context_window or self.context_window
            served = attrs.evolve(
                self._settings, model=self.model, context_window=self.context_window
            )
            self._brains[server] = ChatBrain(
                served, api_key=server.key, base_url=f"{server.url}/v1", max_retries=1
            )
        return await self._brains[server].complete(request, emit)

    async def aclose(self) -> None:
        while self._brains:
            await self._brains.popitem()[1].aclose()
