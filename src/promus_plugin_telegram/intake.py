"""Polls for updates, and moves each chat's letters on to the agent's queue.

An update is stored before it is acknowledged. Downloads and answers follow in a task for each
chat, so that a button or `/stop` never waits behind them.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from telegram import Update
from telegram.error import Conflict, TelegramError

from promus_core import Image, ListenerContext
from promus_core.events import Undeliverable, next_pause
from promus_core.principals import parse_principal
from promus_core.state import State
from promus_plugin_telegram.api import Api, TelegramUnavailable, Throttled, explain
from promus_plugin_telegram.attachments import Unreadable, unpack
from promus_plugin_telegram.buttons import Buttons
from promus_plugin_telegram.outbox import Outbox
from promus_plugin_telegram.records import Letter, Records, session_of
from promus_plugin_telegram.sorting import sort
from promus_plugin_telegram.styled import Styled

logger = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 30
_DOWNLOAD_ATTEMPTS = 12


class Intake:
    def __init__(self, ctx: ListenerContext, api: Api, outbox: Outbox, buttons: Buttons) -> None:
        self._ctx = ctx
        self._api = api
        self._outbox = outbox
        self._buttons = buttons
        self._records = ctx.require(Records)
        self._tasks = asyncio.TaskGroup()
        self._busy: set[int] = set()

    async def run(self) -> None:
        try:
            async with self._tasks:
                await self._poll()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    async def _poll(self) -> None:
        # An offset is used once. After an idle week Telegram's ids start anywhere, and an old
        # offset would then acknowledge updates that nobody has seen.
        offset, seconds, pause = None, 0, 0.0
        while True:
            self._start_couriers()
            try:
                updates = await self._api.updates(offset, seconds)
            except TelegramError as error:
                self._ctx.report_failure(explain(error))
                # A quick poll would win against a rival, and pass for a recovery.
                seconds = self._ctx.settings.poll_seconds if isinstance(error, Conflict) else 0
                offset, pause = None, min(next_pause(pause), _LONGEST_PAUSE_SECONDS)
                await self._ctx.sleep(error.seconds if isinstance(error, Throttled) else pause)
                continue
            self._store(updates)
            self._ctx.report_success()
            offset = updates[-1]["update_id"] + 1 if updates else None
            seconds, pause = self._ctx.settings.poll_seconds, 0

    def _store(self, updates: list[dict[str, Any]]) -> None:
        """The cursor lists the last batch, which is all that Telegram may bring again."""
        if not updates:
            return
        batch = {f"{self._api.bot_id}:{update['update_id']}": update for update in updates}
        seen = self._ctx.cursor or []
        with self._ctx.require(State).transaction(durable=True):
            for name, update in batch.items():
                if name not in seen:
                    self._take(update)
            self._ctx.move_cursor(list(batch))

    def _take(self, plain: dict[str, Any]) -> None:
        try:
            update = Update.de_json(plain, self._api.bot)
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            logger.warning("Passed over an update that could not be read: %r", type(error))
            return
        if press := update.callback_query:
            answer = self._buttons.press(press.from_user.id, press.data or "")
            self._tasks.create_task(self._acknowledge(press.id, answer))
        elif message := update.message:
            sort(self._ctx, message, f"{self._api.bot_id}:{message.chat.id}:{message.message_id}")

    async def _acknowledge(self, press: str, answer: str) -> None:
        with suppress(TelegramError):
            await self._api.bot.answer_callback_query(press, answer)

    def _start_couriers(self) -> None:
        for chat in set(self._records.chats_with_letters()) - self._busy:
            self._busy.add(chat)
            self._tasks.create_task(self._carry(chat))

    async def _carry(self, chat: int) -> None:
        failures, pause = 0, 0.0
        while letters := self._records.letters(chat):
            try:
                if letters[0].principal is None:
                    await self._say(chat, letters[0])
                else:
                    await self._queue(chat, letters[0], last_try=failures >= _DOWNLOAD_ATTEMPTS)
                failures, pause = 0, 0
            except (TelegramError, TelegramUnavailable):
                failures, pause = failures + 1, min(next_pause(pause), _LONGEST_PAUSE_SECONDS)
                await self._ctx.sleep(pause)
        self._busy.remove(chat)

    async def _say(self, chat: int, letter: Letter) -> None:
        with suppress(Undeliverable):
            await self._outbox.show(chat, letter.key, Styled(letter.text))
        self._records.discard(chat, letter)

    async def _queue(self, chat: int, first: Letter, *, last_try: bool) -> None:
        """The pictures of an album come one by one, and make one message."""
        principal, letters = parse_principal(str(first.principal)), [first]
        if first.album:
            await asyncio.sleep(self._outbox.pace_seconds)
            letters = [each for each in self._records.letters(chat) if each.album == first.album]
        contents: list[Image | str] = [each.text for each in letters if each.text]
        refusal = None
        try:
            for file in (each.attachment for each in letters if each.attachment):
                contents.append(await unpack(self._api, self._ctx.config, principal, file))
        except Unreadable as error:
            refusal = str(error)
        except TelegramError as error:
            if not last_try:
                raise
            refusal = f"I could not fetch your file. {explain(error)} Send it again."
        with self._ctx.require(State).transaction(durable=True):
            was_stopped = not sum(self._records.discard(chat, each) for each in letters)
            if was_stopped or self._records.principal(chat) != principal:
                return
            if refusal:
                self._records.store(chat, Letter(key=f"refusal {first.key}", text=refusal))
                return
            self._ctx.submit(
                "\n\n".join(each for each in contents if isinstance(each, str)),
                images=[each for each in contents if isinstance(each, Image)],
                principal=principal,
                key=first.key,
                session=session_of(chat),
                reply_to=chat,
            )
