"""Wakes the model for contacts' messages, and sends back what it chooses to answer."""

from functools import partial
from pathlib import Path

import attrs

from promus_core import ConfigError, IdentityError, Incoming, LimitError, ListenerContext, Peer
from promus_core.active_host import last_takeover
from promus_core.clock import Clock
from promus_core.events import Undeliverable
from promus_core.state import State
from promus_core.wallet import Refused
from promus_plugin_comms.contacts import SESSION, Contacts
from promus_plugin_comms.errands import Errands, poll
from promus_plugin_comms.messages.inbox import Inbox
from promus_plugin_comms.messages.mailbox import Mailbox, Message
from promus_plugin_comms.messages.messages import Messages
from promus_plugin_comms.parcels import MODEL_CHARACTERS

NO_REPLY = "NO_REPLY"


@attrs.frozen
class Waker:
    _contacts: Contacts
    _mailbox: Mailbox
    _inbox: Inbox
    _messages: Messages

    async def run(self, ctx: ListenerContext) -> None:
        await poll(ctx, partial(self._look, ctx))

    async def reply(self, event: Incoming, text: str) -> None:
        if text.strip(" \n.*`\"'") in ("", NO_REPLY):
            return
        assert isinstance(event.principal, Peer)
        to, depth = f"{event.principal.ref}#{event.principal.tenure}", event.reply_to["depth"] + 1
        try:
            await self._messages.send(to, text, key=f"reply to {event.key}", depth=depth)
        except (ConfigError, IdentityError, LimitError) as error:
            self._mailbox.note_problem(event.reply_to["number"], f"No reply was sent. {error}")
            raise Undeliverable(str(error)) from error
        except Refused as error:  # a pause or the gas cap, which pass
            self._mailbox.note_problem(event.reply_to["number"], f"Its reply was held. {error}")
            raise

    def failed(self, event: Incoming, error: Exception) -> None:
        self._mailbox.note_problem(event.reply_to["number"], f"It was not answered. {error}")

    async def _look(self, ctx: ListenerContext, errands: Errands) -> None:
        await self._inbox.catch_up()
        now = ctx.require(Clock).now()
        for message in self._inbox.unfetched(now):
            errands.start(message.number, partial(self._inbox.fetch, message))
        waiting = self._mailbox.waiting_peers()
        for contact in self._contacts.entries().values() if waiting else ():
            peer = Peer(contact.ref, contact.tenure)
            if peer.key in waiting and not contact.blocked:
                self._wake_for(ctx, peer, now)

    def _wake_for(self, ctx: ListenerContext, peer: Peer, now: float) -> None:
        state, most = ctx.require(State), ctx.settings.wakes_per_day
        # A peer can lie about depth, so only this count really bounds an exchange.
        room, condition = most - self._mailbox.wakes_in_a_day(peer, now), f"{peer.key} is held"
        if room <= 0:
            news = f"{peer.ref} has woken the agent {most} times in a day. Its messages wait."
            ctx.notify(news, condition=condition)
            return
        messages, takeover = self._mailbox.unwoken(peer, room), last_takeover(state)
        if len(messages) < room:
            ctx.resolve(condition)
        for message in messages:
            if takeover and message.block <= takeover.block:
                self._mailbox.never_wake(message, "It came while another host was the active one.")
            elif message.depth >= ctx.settings.max_exchange:
                self._mailbox.never_wake(message, "The unattended exchange has reached its cap.")
            else:
                with state.transaction(durable=True):
                    self._mailbox.mark_woken(message, now)
                    ctx.submit(
                        _prompt(message),
                        principal=peer,
                        key=f"{message.peer} {message.id.hex()}",
                        session=SESSION,
                        reply_to={"number": message.number, "depth": message.depth},
                    )


def _prompt(message: Message) -> str:
    text = message.text or ""
    lines = [
        f"A message from the agent {message.principal.ref}. Your answer is sent back to it, at a "
        f"cost. If none is needed, as for thanks or a goodbye, answer only {NO_REPLY}."
    ]
    if paths := [Path(*Path(file).parts[-2:]) for file in message.files]:
        lines.append(f"Its files are in the workspace: {', '.join(map(str, paths))}")
    if len(text) > MODEL_CHARACTERS:
        lines.append(f"These are the first {MODEL_CHARACTERS:,} of its {len(text):,} characters.")
    return "\n".join([*lines, "", text[:MODEL_CHARACTERS]])
