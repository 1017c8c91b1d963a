"""Puts requests for approval to the operator, one at a time."""

import asyncio
import logging
from collections.abc import Callable

from promus_cli.chat.calls import request_rows
from promus_cli.chat.link import Link
from promus_cli.chat.menu import Menu
from promus_cli.chat.painter import Painter
from promus_cli.chat.screen import Screen
from promus_core import ApprovalRequest, Decision, PromusError

logger = logging.getLogger(__name__)

_ONCE: dict[str, bool | Decision] = {"No": Decision.DENY, "Yes": True}
_LASTING = {"Session: yes, until this one ends": Decision.SESSION, "Always": Decision.ALWAYS}
_ENDED = "That request has ended: it was answered elsewhere, or expired."


class Questions:
    def __init__(self, screen: Screen, painter: Painter, link: Link) -> None:
        self._screen = screen
        self._painter = painter
        self._link = link
        self._asked: dict[str, asyncio.Task[None]] = {}
        self._answered: set[str] = set()

    def ask(
        self, request: ApprovalRequest, on_dismissal: Callable[[], object] | None = None
    ) -> "asyncio.Task[None]":
        """Esc refuses the request, unless `on_dismissal` ends it in another way."""
        if request.id not in self._asked:
            self._asked[request.id] = asyncio.create_task(self._put(request, on_dismissal))
        return self._asked[request.id]

    async def catch_up(self) -> None:
        """Ask what listeners and guests wait for, and take down what has ended."""
        known = list(self._asked)
        pending = await self._link.pending()
        for key in known:
            if key not in {*pending, *self._answered} and self._asked.pop(key).cancel():
                self._screen.write(self._painter.words(_ENDED, "dim"))
        for request in filter(None, pending.values()):
            self.ask(request)

    def close(self) -> None:
        for task in self._asked.values():
            task.cancel()

    async def _put(
        self, request: ApprovalRequest, on_dismissal: Callable[[], object] | None
    ) -> None:
        answers = _ONCE | (_LASTING if request.covers else {})
        labels = list(answers)
        rows = request_rows(self._painter, request, is_local=self._link.config is not None)
        menu = Menu(f"Allow this {request.tool}?", labels, strict=True)
        chosen = await self._screen.choose(menu, preface=rows)
        if chosen is None and on_dismissal:
            on_dismissal()
            return
        label = labels[chosen or 0]
        self._screen.write(self._painter.words(f"You said: {label.partition(':')[0]}", "yellow"))
        self._answered.add(request.id)
        try:
            if not await self._link.settle(request.id, answers[label]):
                self._screen.write(self._painter.words(_ENDED, "dim"))
        except PromusError as error:
            logger.warning("Your answer did not arrive. %s", error)
