"""Brings messages from the chain to the mailbox. It opens and fetches only those of contacts."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import attrs

from promus_core import Chain, PluginContext
from promus_core.chain import INBOX, Batch, Log, LogFilter, LogFollower, RpcError
from promus_core.clock import Clock
from promus_core.files import make_private_folder, write_atomically
from promus_core.inbox_key import InboxKey
from promus_core.locks import Locks
from promus_core.state import State
from promus_core.storage import digest_of
from promus_plugin_comms import formats
from promus_plugin_comms.contacts import Contacts
from promus_plugin_comms.directory import Directory, Party
from promus_plugin_comms.formats import Content, File, Letter, Unreadable
from promus_plugin_comms.messages.mailbox import Mailbox, Message, Sealed, Status
from promus_plugin_comms.parcels import Parcels

_LISTENER = "comms.inbox"
_OPENED_AT_ONCE = 100
_FETCHES_PER_CONTACT = 4
_LONGEST_RETRY_SECONDS = 3600
_PAYLOAD_LENGTH = slice(4 * 32, 5 * 32)  # in a log's data, after three numbers and an offset


@attrs.frozen
class Inbox:
    _ctx: PluginContext
    _directory: Directory
    _contacts: Contacts
    _mailbox: Mailbox
    _parcels: Parcels

    async def catch_up(self, *, rescan: bool = False) -> None:
        """Commands and the listener take turns at one cursor."""
        ctx, me = self._ctx, await self._directory.me()
        state = ctx.require(State)
        cursors = state.store("cursors")
        async with Locks(ctx.config.folder.locks).hold("comms-inbox"):
            stored = cursors.get(_LISTENER) or {}
            start = stored.get("start") or await self._directory.first_block(me)
            follower = LogFollower(
                ctx.require(Chain),
                LogFilter.of(INBOX, "Message", toId=me.token),
                cursor=None if rescan else stored.get("place"),
                start=start,
                clock=ctx.require(Clock),
            )
            async for batch in follower.catch_up():
                with state.transaction():
                    self._store(batch)
                    cursors.set(_LISTENER, {"start": start, "place": batch.cursor})
            for contact in self._contacts.trusted():
                while waiting := self._mailbox.sealed(contact, _OPENED_AT_ONCE):
                    whole = [await self.with_data(sealed, me) for sealed in waiting]
                    with state.transaction():
                        for sealed in whole:
                            self._open(sealed, me)
                    await asyncio.sleep(0)

    def unfetched(self, now: float) -> Iterator[Message]:
        """A few for each contact, so that no contact's missing blocks crowd out another's."""
        waiting = self._mailbox.waiting_peers()
        for peer in map(self._directory.peer, self._contacts.trusted() if waiting else ()):
            if peer.key in waiting:
                yield from self._mailbox.unfetched(peer, now, _FETCHES_PER_CONTACT)

    async def fetch(self, message: Message) -> None:
        if (pointer := self._mailbox.pointer(message)) is None:
            return
        try:
            content = await self._parcels.unpack(pointer)
            paths = await asyncio.to_thread(partial(self._save, message, content.files))
        except Unreadable as error:
            self._mailbox.reject(message, str(error))
        except Exception as error:  # the sender chose the pointer, and must not stop the listener
            now = self._ctx.require(Clock).now()
            pause = min(max(now - message.at, 1), _LONGEST_RETRY_SECONDS)
            self._mailbox.postpone(message, str(error), now + pause)
        else:
            self._mailbox.fetched(message, content.text, paths)

    async def with_data(self, sealed: Sealed, me: Party) -> Sealed:
        """What came from a stranger is asked for again, so that strangers cannot fill the disk."""
        if sealed.data is None:
            wanted = LogFilter.of(
                INBOX, "Message", toId=me.token, fromId=sealed.token, fromTenure=sealed.tenure
            )
            with suppress(RpcError):
                for log in await self._ctx.require(Chain).logs(wanted, sealed.block, sealed.block):
                    if log.index == sealed.place:
                        return sealed._replace(data=log.data)
        return sealed

    def read(self, sealed: Sealed, me: Party) -> Letter:
        if sealed.data is None:
            raise Unreadable("The endpoint no longer has its log. Use another, with --rescan.")
        length = int.from_bytes(sealed.data[_PAYLOAD_LENGTH])
        payload = sealed.data[_PAYLOAD_LENGTH.stop :][:length]
        letter = formats.open_own(self._ctx.require(InboxKey).open, "message", payload, Letter)
        route = (self._directory.chain_id, (sealed.token, sealed.tenure), me)
        if (letter.chain, letter.sender, letter.recipient) != route:
            raise Unreadable("It names another sender, recipient or chain, so it is a copy.")
        return letter

    def _store(self, batch: Batch) -> None:
        if batch.rewound_to is not None:
            self._mailbox.rewind(batch.rewound_to)
        if batch.logs:
            self._mailbox.add_sealed(list(self._rows(batch.logs)))

    def _rows(self, logs: Sequence[Log]) -> Iterator[tuple[int, int, int, int, bytes | None]]:
        trusted, blocked = set(self._contacts.trusted()), self._contacts.blocked()
        for log in logs:
            sender = int.from_bytes(log.topics[2]), int.from_bytes(log.topics[3])
            if sender not in blocked:
                yield *sender, log.block, log.index, log.data if sender in trusted else None

    def _open(self, sealed: Sealed, me: Party) -> None:
        peer = self._directory.peer(Party(sealed.token, sealed.tenure))
        add = partial(
            self._mailbox.add, peer, at=self._ctx.require(Clock).now(), block=sealed.block
        )
        try:
            letter = self.read(sealed, me)
        except Unreadable as error:
            id = digest_of(sealed.data or repr(sealed).encode())
            add(id, Status.REJECTED, problem=str(error))
        else:
            if not isinstance(letter.parcel, Content):
                add(letter.id, Status.FETCHING, depth=letter.depth, pointer=letter.parcel)
            elif letter.parcel.files:
                add(letter.id, Status.REJECTED, problem="Files must travel in blocks.")
            else:
                add(letter.id, Status.RECEIVED, depth=letter.depth, text=letter.parcel.text)
        self._mailbox.remove_sealed(sealed)

    def _save(self, message: Message, files: Sequence[File]) -> list[str]:
        """Into the sender's own workspace, by one rename, which follows no link left there."""
        if not files:
            return []
        folders = self._ctx.config.folder
        target = folders.workspace(message.principal) / f"message-{message.id.hex()[:12]}"
        make_private_folder(target.parent)
        draft = Path(tempfile.mkdtemp(prefix=".message-", dir=folders.workspaces))
        try:
            for file in files:
                write_atomically(draft / file.name, file.data)
            if not os.path.lexists(target):  # or else a run that was cut short has saved them
                draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return [str(target / file.name) for file in files]
