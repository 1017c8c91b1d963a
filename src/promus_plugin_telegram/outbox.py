"""Writes to chats, within Telegram's rates, and in a way that can be repeated."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from telegram import InlineKeyboardMarkup, LinkPreviewOptions, MessageEntity
from telegram.error import BadRequest, Forbidden, TelegramError

from promus_core import Principal
from promus_core.events import Undeliverable
from promus_plugin_telegram.api import Api, TelegramUnavailable, Throttled, explain
from promus_plugin_telegram.records import Records
from promus_plugin_telegram.styled import Styled, utf16_length

T = TypeVar("T")

_CHATS_AT_ONCE = 25
_LONGEST_WAIT_SECONDS = 20
# For a preview Telegram fetches the URL, which would carry off whatever a hijacked model put in it.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class Outbox:
    """Its methods raise `TelegramUnavailable`, or `Undeliverable` if trying again cannot help."""

    def __init__(self, api: Api, records: Records, pace_seconds: float) -> None:
        self.pace_seconds = pace_seconds
        self._bot = api.bot
        self._records = records
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._free_at: dict[int, float] = {}
        self._next_slot = 0.0

    async def show(
        self, chat: int, key: str, styled: Styled, buttons: InlineKeyboardMarkup | None = None
    ) -> None:
        """Make the messages known by `key` read so: send, edit or delete only what differs."""
        parts, sent = styled.split(), self._records.sent(key, chat)
        for number, part in enumerate(parts):
            message, shown = sent.get(number, (None, None))
            if (digest := hashlib.sha256(repr(part).encode()).digest()) != shown:
                keyboard = buttons if number == len(parts) - 1 else None
                message = await self._write(chat, partial(self._put, chat, message, part, keyboard))
                self._records.note_sent(key, chat, number, message, digest)
        for number in sorted(sent.keys() - range(len(parts)), reverse=True):
            with suppress(Undeliverable):  # it is too old to delete, or gone already
                await self._write(chat, partial(self._bot.delete_message, chat, sent[number][0]))
            self._records.release(key, chat, number)

    async def show_to(
        self,
        principal: Principal,
        key: str,
        styled: Styled,
        buttons: InlineKeyboardMarkup | None = None,
    ) -> None:
        """In each of a principal's chats. One that is closed to the bot is passed over."""
        reached = False
        for chat in self._records.chats_of(principal):
            with suppress(Undeliverable):
                await self.show(chat, key, styled, buttons)
                reached = True
        if not reached:
            raise Undeliverable(
                f"No Telegram chat reaches {principal.key}. Write to the bot, and pair if asked."
            )

    async def replace_buttons(self, chat: int, key: str, buttons: InlineKeyboardMarkup) -> None:
        if sent := self._records.sent(key, chat):
            edit = self._bot.edit_message_reply_markup
            with suppress(Undeliverable):
                await self._write(
                    chat, partial(edit, chat, sent[max(sent)][0], reply_markup=buttons)
                )

    async def show_typing(self, chat: int) -> None:
        with suppress(TelegramError):
            await self._bot.send_chat_action(chat, "typing")

    async def _put(
        self, chat: int, message: int | None, part: Styled, buttons: InlineKeyboardMarkup | None
    ) -> int:
        """The id of the message that now shows `part`."""
        options: dict[str, Any] = {"reply_markup": buttons, "link_preview_options": _NO_PREVIEW}
        options["entities"] = _entities(part) or None
        try:
            if message is None:
                return (await self._bot.send_message(chat, part.text, **options)).message_id
            await self._bot.edit_message_text(part.text, chat, message, **options)
        except BadRequest as error:
            if message is not None and "not modified" in error.message:
                return message
            if part.spans:
                return await self._put(chat, message, Styled(part.text), buttons)
            if message is None:
                raise
            return await self._put(chat, None, part, buttons)  # the user has deleted it
        return message

    async def _write(self, chat: int, request: Callable[[], Awaitable[T]]) -> T:
        now = asyncio.get_running_loop().time
        async with self._turns.setdefault(chat, asyncio.Lock()):
            while True:
                if (wait := self._free_at.get(chat, 0) - now()) > _LONGEST_WAIT_SECONDS:
                    raise TelegramUnavailable(explain(Throttled(round(wait))))
                await asyncio.sleep(wait)
                slot = max(self._next_slot, now())
                self._next_slot = slot + self.pace_seconds / _CHATS_AT_ONCE
                await asyncio.sleep(slot - now())
                pause = self.pace_seconds
                try:
                    return await request()
                except Throttled as error:
                    pause = error.seconds
                except (BadRequest, Forbidden) as error:
                    raise Undeliverable(f"Telegram refused a message: {explain(error)}") from None
                except TelegramError as error:
                    raise TelegramUnavailable(explain(error)) from None
                finally:
                    self._free_at = {k: at for k, at in self._free_at.items() if at > now()}
                    self._free_at[chat] = now() + pause


def _entities(part: Styled) -> list[MessageEntity]:
    return [
        MessageEntity(
            span.style,
            utf16_length(part.text[: span.start]),
            utf16_length(part.text[span.start : span.end]),
            language=span.language,
        )
        for span in part.spans
    ]
