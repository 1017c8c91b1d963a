"""The running bridge, with the library loaded."""

from collections.abc import AsyncIterator

from promus_core import OPERATOR, Event, Incoming, ListenerContext, Notice, PluginContext, Principal
from promus_core.events import Undeliverable
from promus_plugin_telegram.api import Api, read_token
from promus_plugin_telegram.buttons import Buttons
from promus_plugin_telegram.draft import Draft
from promus_plugin_telegram.intake import Intake
from promus_plugin_telegram.markdown import render
from promus_plugin_telegram.outbox import Outbox
from promus_plugin_telegram.records import Records
from promus_plugin_telegram.styled import Styled


class Bridge:
    def __init__(self, ctx: PluginContext) -> None:
        self._api = Api(ctx.settings, read_token(ctx))
        self._records = ctx.require(Records)
        self._outbox = Outbox(self._api, self._records, ctx.settings.pace_seconds)
        self.buttons = Buttons(ctx, self._outbox)

    async def listen(self, ctx: ListenerContext) -> None:
        await Intake(ctx, self._api, self._outbox, self.buttons).run()

    async def watch(
        self, ctx: ListenerContext, event: Incoming, events: AsyncIterator[Event]
    ) -> None:
        """Also ends the turns of a sender who has lost the role in which they wrote."""
        draft = Draft(self._outbox, self._records, event.reply_to, _key(event))
        await draft.follow(events, lambda: self._is_still_admitted(event))
        if not self._is_still_admitted(event):
            ctx.stop(event.principal, event.session)

    async def reply(self, event: Incoming, text: str) -> None:
        if not self._is_still_admitted(event):
            raise Undeliverable("Its sender's pairing has changed.")
        await self._outbox.show(event.reply_to, _key(event), render(text))

    async def send(self, principal: Principal, text: str, key: str) -> None:
        await self._outbox.show_to(principal, key, render(text))

    async def alert(self, notice: Notice) -> None:
        key = f"notice {notice.since} {notice.condition}"
        await self._outbox.show_to(OPERATOR, key, Styled(notice.message))

    async def aclose(self) -> None:
        await self._api.aclose()

    def _is_still_admitted(self, event: Incoming) -> bool:
        return self._records.principal(event.reply_to) == event.principal


def _key(event: Incoming) -> str:
    return f"reply {event.key}"
