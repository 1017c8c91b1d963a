"""Shows the prompt at once, and loads the rest of the chat behind it."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import attrs

from promus_cli.chat.keys import key_bindings
from promus_cli.chat.screen import Screen
from promus_cli.loading import load
from promus_core import Config
from promus_core.config import ApprovalMode

if TYPE_CHECKING:
    from promus_cli.chat.controller import Chat


@attrs.frozen(kw_only=True)
class Options:
    session: str | None = None
    resume_latest: bool = False
    approvals: ApprovalMode | None = None
    gateway: str | None = None
    """The URL of another machine's."""
    no_gateway: bool = False


def open_chat(options: Options) -> None:
    config = None if options.gateway else Config.load()
    asyncio.run(_run(config, options))


async def _run(config: Config | None, options: Options) -> None:
    screen = Screen(key_bindings)
    with _warnings_on(screen):
        async with screen.running():
            controller = await asyncio.to_thread(load, "chat.controller")
            chat: Chat = controller.Chat(screen, options)
            await chat.run(config)


@contextmanager
def _warnings_on(screen: Screen) -> Iterator[None]:
    """Written straight to the terminal, a warning would land in the middle of the input."""
    with ExitStack() as exits:
        for handler in logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler):
                exits.callback(handler.setStream, handler.setStream(screen))
        yield
