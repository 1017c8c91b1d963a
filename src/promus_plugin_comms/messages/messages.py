"""Sending and listing."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike

import attrs

from promus_core import PluginContext, Wallet
from promus_core.chain import INBOX
from promus_core.clock import Clock
from promus_core.storage import digest_of
from promus_plugin_comms.contacts import Contacts
from promus_plugin_comms.directory import Directory, Party
from promus_plugin_comms.formats import Content, Letter, Unreadable, seal_to
from promus_plugin_comms.messages.inbox import Inbox
from promus_plugin_comms.messages.mailbox import Mailbox, Message, Status
from promus_plugin_comms.parcels import Parcels, clean, compose
from promus_plugin_comms.repeats import intent_for

_WAIT_FOR_BLOCKS_SECONDS = 10


@attrs.frozen
class Request:
    """A stranger's waiting messages. `latest` is None unless the newest has its text inline."""

    peer: str
    count: int
    latest: str | None


@attrs.frozen
class Listing:
    """`strangers` counts all who have requests waiting, listed or not."""

    messages: list[Message]
    requests: list[Request]
    strangers: int


@attrs.frozen
class Messages:
    _ctx: PluginContext
    _directory: Directory
    _contacts: Contacts
    _mailbox: Mailbox
    _parcels: Parcels
    _inbox: Inbox

    async def send(
        self,
        to: str,
        text: str,
        files: Iterable[str | PathLike[str]] = (),
        *,
        key: str | None = None,
        depth: int = 0,
    ) -> Message:
        """Send to a contact's name or a reference. A `key` that is repeated sends nothing new."""
        ctx, directory, paths = self._ctx, self._directory, list(files)
        content = compose(text, paths)
        me, addressee = await directory.me(), await self._contacts.addressee(to)
        peer, kind = directory.peer(addressee.party), f"message to {addressee.party.token}"
        async with intent_for(ctx, kind, key and clean(key), content) as intent:
            id, parcel = digest_of(intent.encode())[:16], await self._parcels.pack(content)
            letter = Letter(directory.chain_id, me, addressee.party, id, depth, parcel)
            sealed = seal_to(addressee.inbox_key, "message", letter)
            call = INBOX.call("send", me.token, addressee.party.token, addressee.epoch, sealed)
            receipt = await ctx.require(Wallet).housekeep(call, intent)
            self._mailbox.add(
                peer,
                id,
                Status.SENT,
                at=ctx.require(Clock).now(),
                block=receipt.block,
                depth=depth,
                text=content.text,
                files=[file.name for file in content.files],
            )
        return self._mailbox.sent(peer, id)

    async def catch_up(self, *, rescan: bool = False) -> None:
        """Take in what has come, waking nobody. `rescan` reads the whole tenure's logs again."""
        await self._inbox.catch_up(rescan=rescan)
        tried: set[int] = set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_BLOCKS_SECONDS):
                while untried := [
                    m for m in self._inbox.unfetched(math.inf) if m.number not in tried
                ]:
                    tried.update(message.number for message in untried)
                    await asyncio.gather(*map(self._inbox.fetch, untried))

    async def list(
        self, who: str | None = None, *, limit: int = 50, rescan: bool = False
    ) -> Listing:
        """Catch up, and give the latest messages and requests: all, or those of one agent."""
        token = (
            None if who is None else self._contacts.identify(await self._contacts.resolve(who))[0]
        )
        await self.catch_up(rescan=rescan)
        me = await self._directory.me()
        senders = [
            each for each in self._mailbox.sealed_senders() if token in (None, each[0].token)
        ]
        requests = [
            Request(self._directory.name(sender), count, await self._preview(sender, me))
            for sender, count in senders[:limit]
        ]
        ref = None if token is None else self._directory.ref(token)
        return Listing(self._mailbox.latest(limit, ref), requests, len(senders))

    async def _preview(self, sender: Party, me: Party) -> str | None:
        for sealed in self._mailbox.sealed(sender, 1, newest=True):
            with suppress(Unreadable):
                parcel = self._inbox.read(await self._inbox.with_data(sealed, me), me).parcel
                return parcel.text if isinstance(parcel, Content) else None
        return None
