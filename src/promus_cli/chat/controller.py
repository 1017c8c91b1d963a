"""The chat itself: it takes each line, and keeps the screen current meanwhile."""

import asyncio
import logging
import os
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import get_args

import click

from promus_cli.chat import slash
from promus_cli.chat.link import Link, Message, warn_of_failure
from promus_cli.chat.opening import Options
from promus_cli.chat.painter import Painter
from promus_cli.chat.pictures import named_pictures, paste_picture, read_picture
from promus_cli.chat.questions import Questions
from promus_cli.chat.screen import Screen
from promus_cli.chat.status import StatusLine
from promus_cli.chat.text import clipped, counted, one_line
from promus_cli.chat.turn_view import TurnView
from promus_cli.failures import report_if_expected
from promus_core import ApprovalRequest, Config, Image, PromusError, __version__
from promus_core.tools import Mode
from promus_core.turn import TurnRequest

logger = logging.getLogger(__name__)

_NEWS_SECONDS = 0.5
_STATUS_SECONDS = 10
_SPINNER_SECONDS = 0.125
_REPLAYED_MESSAGES = 12


class Chat:
    link: Link
    questions: Questions

    def __init__(self, screen: Screen, options: Options) -> None:
        self.screen = screen
        self.options = options
        self.painter = Painter(lambda: screen.width)
        self.view = TurnView(self.painter, screen.write)
        self.status = StatusLine()
        self.session = secrets.token_hex(6) if options.session is None else options.session
        self.folder: Path | None = None
        with suppress(FileNotFoundError):  # the folder was deleted under the shell
            self.folder = Path.cwd()
        self._pictures: list[Image] = []
        self._job: asyncio.Task[None] | None = None
        self._attachment = AsyncExitStack()
        self._stale = asyncio.Event()
        self._has_spoken = False
        screen.live, screen.status = self.view.live, self.status.items
        screen.suggestions.commands = slash.summaries()

    async def run(self, config: Config | None) -> None:
        try:
            await self.attach(config)
            await self._greet()
            lines = asyncio.create_task(self._take_lines())
            lines.add_done_callback(lambda _task: self.screen.keys.put_nowait("leave"))
            try:
                await self._take_keys()
            finally:
                lines.cancel()
                with suppress(asyncio.CancelledError):
                    await lines
        finally:
            self.screen.close()  # the last sync may be slow
            await self._attachment.aclose()
        if self._has_spoken and self.link.config:
            self.screen.write("\n")
            self.view.note(f"To go on: promus chat -s {self.session}")

    async def attach(self, config: Config | None) -> None:
        """Open an agent, in place of the one that is open. If that fails, nothing changes."""
        async with AsyncExitStack() as opening:
            link = Link(config, self.options, self.announce)
            opening.push_async_callback(link.aclose)
            await link.open()
            await self._attachment.aclose()
            self.link, self._attachment = link, opening.pop_all()
        self.questions = Questions(self.screen, self.painter, link)
        self._attachment.callback(self.questions.close)
        self.status.agent = None
        watchers = [self._watch_news(), *([self._watch_status()] if config else [])]
        for watcher in map(asyncio.create_task, watchers):
            watcher.add_done_callback(partial(warn_of_failure, "The screen is no longer updated"))
            self._attachment.push_async_callback(_stop, watcher)

    async def resume(self, session: str) -> None:
        lines = await self.link.call(
            lambda agent: agent.sessions.transcript(session, last=_REPLAYED_MESSAGES)
        )
        self.session, self._has_spoken = session, True
        self.view.note(f"Session {session} ends like this:")
        self.view.replay(lines)

    def start_over(self) -> None:
        self.session, self._has_spoken = secrets.token_hex(6), False
        self.status.cost = Decimal(0)

    def announce(self, text: str) -> None:
        self.screen.write(self.painter.words(one_line(text), "", "● ", "blue"))

    async def _greet(self) -> None:
        config, options, earlier = self.link.config, self.options, []
        where = (
            f"{config.name} on {config.network or 'this machine'}" if config else options.gateway
        )
        self.screen.write(
            self.painter.words(f"Promus {__version__} · {where}", "bold", "◆ ", "cyan")
        )
        self.view.note("/help lists commands and keys.")
        if config:
            earlier = await self.link.call(lambda agent: agent.sessions.recent_prompts())
            if options.resume_latest or options.session:
                known = await self.link.call(lambda agent: agent.sessions.list())
                latest = next((one.name for one in known if not one.unattended), "")
                if (name := options.session or latest) in [one.name for one in known]:
                    await self.resume(name)
                    self._stale.set()
        self.screen.recall.earlier.set_result(earlier)

    async def _take_keys(self) -> None:
        while (key := await self.screen.keys.get()) != "leave":
            if key == "stop":
                self._interrupt()
            elif key == "mode":
                modes = get_args(Mode)
                self.status.mode = modes[(modes.index(self.status.mode) + 1) % len(modes)]
            elif key == "reasoning":
                self.view.toggle_reasoning()
                self.screen.hint = (
                    f"Reasoning is {'shown' if self.view.shows_reasoning else 'hidden'}."
                )
            else:
                await self._reporting_failure(self._paste)
            self.screen.flush()

    def _interrupt(self) -> None:
        if self._job and not self._job.cancelling() and self._job.cancel():
            self.screen.put_back(*self.screen.waiting)
            self.screen.waiting.clear()
        elif not self._job:
            self._pictures, self.status.pictures = [], 0

    async def _paste(self) -> None:
        config = self.link.config or Config()
        self._pictures.append(await asyncio.to_thread(paste_picture, config, self.folder))
        self.status.pictures = len(self._pictures)

    async def _take_lines(self) -> None:
        while True:
            line = await self.screen.next_line()
            self.view.echo(line)
            work = partial(slash.run, self) if slash.is_command(line) else self._turn
            self._job = job = asyncio.create_task(self._reporting_failure(partial(work, line)))
            self.screen.is_busy = True
            try:
                while not job.done():
                    await asyncio.wait([job], timeout=_SPINNER_SECONDS)
                    self.screen.flush()
            finally:
                await _stop(job)
                self._job, self.screen.is_busy = None, False
            if job.cancelled():
                self.screen.write(self.painter.words("Stopped.", "yellow", "■ "))
            self._stale.set()

    async def _reporting_failure(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:
            try:
                report_if_expected(error)
            except click.ClickException as expected:
                self.screen.write(self.painter.words(expected.message, "red", "✗ "))
            else:
                logger.exception("That failed")

    async def _turn(self, text: str) -> None:
        paths = named_pictures(text)
        pictures = [await asyncio.to_thread(read_picture, path) for path in paths]
        request = TurnRequest(
            text=text,
            session=self.session,
            images=[*self._pictures, *pictures],
            launch_folder=self.folder,
            approvals=self.options.approvals,
            mode=self.status.mode,
            key=os.urandom(16).hex(),
        )
        if request.images:
            self.view.note(f"With {counted(len(request.images), 'picture')}.")
        self._pictures, self.status.pictures, self._has_spoken = [], 0, True
        inbox: asyncio.Queue[Message | None] = asyncio.Queue()
        soon = asyncio.get_running_loop().call_soon_threadsafe
        turn = asyncio.create_task(self.link.turn(request, lambda m: soon(inbox.put_nowait, m)))
        turn.add_done_callback(lambda _task: inbox.put_nowait(None))
        self.status.running_mode = request.mode
        try:
            with self.view.busy("Working"):
                await self._follow(inbox)
            await turn
        finally:
            self.status.running_mode = None
            await _stop(turn)

    async def _follow(self, inbox: "asyncio.Queue[Message | None]") -> None:
        asked, written = [], {}
        try:
            while (message := await inbox.get()) is not None:
                match message:
                    case {"type": "approval", "request": plain}:
                        request = ApprovalRequest.from_plain(plain)
                        asked.append(self.questions.ask(request, self._interrupt))
                    case {"type": "notice", "message": text}:
                        self.announce(text)
                    case {"type": "tool_started", "tool": "fs.write", "arguments": {"content": c}}:
                        written[message["id"]] = c
                    case {"type": "tool_finished", "ok": True, "id": key} if key in written:
                        message["replaced"] = await self._text_replaced_by(written.pop(key))
                    case {"type": "finished", "usage": usage} if not self.link.config:
                        self.status.cost += Decimal(usage["cost_usd"])
                self.view.show(message)
                self.screen.flush()
        except asyncio.CancelledError:
            for question in asked:
                question.cancel()
            raise

    async def _text_replaced_by(self, content: str) -> str:
        if not self.link.config:
            return ""
        return await self.link.call(lambda a: a.sessions.text_replaced_by(self.session, content))

    async def _watch_news(self) -> None:
        link, questions = self.link, self.questions
        arrivals = await link.call(lambda a: a.sessions.follow_arrivals()) if link.config else None
        while True:
            await asyncio.sleep(_NEWS_SECONDS)
            with suppress(PromusError):  # a turn says what is wrong, and this tries again
                if arrivals or self.screen.is_busy:
                    await questions.catch_up()
                if arrivals:
                    await link.serve_unless_the_gateway_does()
                    for one in await link.call(lambda _agent: arrivals()):
                        who = one.session if one.principal == "operator" else one.principal
                        self.announce(f"{who}: {clipped(one_line(one.text), 200)}")
                        self._stale.set()
            if self.status.is_attached != (attached := link.gateway is not None):
                self.status.is_attached = attached
                self.screen.flush()

    async def _watch_status(self) -> None:
        while True:
            self._stale.clear()
            await self.status.read_session(self.link, self.session)
            self.screen.flush()
            await self.status.read_agent(self.link)
            self.screen.flush()
            is_changing = self.screen.is_busy or (self.status.agent and self.status.agent.unsynced)
            with suppress(TimeoutError):
                async with asyncio.timeout(_STATUS_SECONDS / (5 if is_changing else 1)):
                    await self._stale.wait()


async def _stop(task: "asyncio.Task[None]") -> None:
    task.cancel()
    await asyncio.wait([task])
