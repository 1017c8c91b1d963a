"""What the input offers: commands, files and earlier messages."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

_COMMAND = re.compile(r"/\w*")
_MENTION = re.compile(r"(?<!\S)@((?:\\ |\S)*)$")
_MOST_FILES = 200
_LONGEST_PATH = 4096


class Suggestions(Completer):
    def __init__(self) -> None:
        self.commands: dict[str, str] = {}
        """Each name, without its slash, and what it does."""

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        before = document.text_before_cursor
        if _COMMAND.fullmatch(before):
            for name, summary in self.commands.items():
                if name.startswith(before[1:]):
                    yield Completion(f"/{name}", -len(before), display_meta=summary)
        elif mention := _MENTION.search(before[-_LONGEST_PATH:]):
            folder, start = os.path.split(mention[1].replace("\\ ", " "))
            for name in _names(folder, start):
                yield Completion(_escaped(name), -len(_escaped(start)), display=name)


class Recall(InMemoryHistory):
    """Earlier messages come from the sessions, so deleting one leaves no copy in a history file."""

    def __init__(self) -> None:
        super().__init__()
        self.earlier: asyncio.Future[list[str]] = asyncio.get_running_loop().create_future()
        """The newest first."""

    async def load(self) -> AsyncGenerator[str, None]:
        async for line in super().load():
            yield line
        for line in await asyncio.shield(self.earlier):
            yield line


def _names(folder: str, start: str) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(os.path.expanduser(folder) or ".") as entries:
        return sorted(
            entry.name + "/" * entry.is_dir()
            for entry in entries
            if entry.name.casefold().startswith(start.casefold())
            and entry.name.isprintable()
            and (start or not entry.name.startswith("."))
        )[:_MOST_FILES]
    return []


def _escaped(name: str) -> str:
    return name.replace(" ", "\\ ")
