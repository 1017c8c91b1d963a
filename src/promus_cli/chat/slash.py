"""The slash commands. The first line of each one's docstring is its help."""

import inspect
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from promus_cli.chat import slash_agent as agent
from promus_cli.chat import slash_session as session
from promus_cli.chat.keys import KEYS
from promus_core import ConfigError
from promus_core.shapes import suggestion

if TYPE_CHECKING:
    from promus_cli.chat.controller import Chat

Command: TypeAlias = Callable[["Chat", str], Awaitable[None]]

_LINE = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)  # /etc/hosts is not one


def is_command(line: str) -> bool:
    return _LINE.fullmatch(line) is not None


async def run(chat: "Chat", line: str) -> None:
    name, rest = _LINE.findall(line)[0]
    if name.lower() not in _COMMANDS:
        raise ConfigError(f"There is no /{name}. {suggestion(name, _COMMANDS)}")
    await _COMMANDS[name.lower()](chat, rest.strip())


def summaries() -> dict[str, str]:
    return {name: (inspect.getdoc(run) or "").split("\n")[0] for name, run in _COMMANDS.items()}


async def _help(chat: "Chat", _rest: str) -> None:
    """List the commands and keys."""
    commands = [(f"/{name}", summary) for name, summary in summaries().items()]
    chat.screen.write(chat.painter.table([*commands, ("", ""), *KEYS.items()]))


async def _exit(chat: "Chat", _rest: str) -> None:
    """Leave the chat."""
    chat.screen.keys.put_nowait("leave")


_COMMANDS: dict[str, Command] = {
    "help": _help,
    "new": session.new,
    "resume": session.resume,
    "compact": session.compact,
    "rewind": session.rewind,
    "export": session.export,
    "context": session.context,
    "model": agent.model,
    "permissions": agent.permissions,
    "memory": agent.memory,
    "sync": agent.sync,
    "jobs": agent.jobs,
    "mcp": agent.mcp,
    "identity": agent.identity,
    "doctor": agent.doctor,
    "exit": _exit,
}
