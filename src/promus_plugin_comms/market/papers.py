"""A job's sealed texts: its brief, its result, and each side's evidence."""

from contextlib import suppress

import attrs

from promus_core import LimitError, PluginContext
from promus_core.inbox_key import InboxKey
from promus_core.storage import digest_of
from promus_plugin_comms import formats
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.formats import Brief, Evidence, Opener, Unreadable
from promus_plugin_comms.market.book import Book
from promus_plugin_comms.market.contract import Attachment, Contract
from promus_plugin_comms.market.job import SIDES, Job, Role
from promus_plugin_comms.market.stewards import Stewards
from promus_plugin_comms.parcels import Parcels, clean, compose

EVIDENCE = {Role.BUYER: Attachment.BUYER_EVIDENCE, Role.PROVIDER: Attachment.PROVIDER_EVIDENCE}


@attrs.frozen
class Papers:
    """Reading raises `Unreadable`, or `StorageError` while blocks are missing."""

    _ctx: PluginContext
    _directory: Directory
    _contract: Contract
    _book: Book
    _stewards: Stewards
    _parcels: Parcels

    async def brief(self, job: Job) -> tuple[bytes, Brief]:
        """With its key, which is used for nothing until the brief is known to be this job's."""
        sealed = formats.read_sealed_brief(await self._contract.attachment(job, Attachment.BRIEF))
        if job.role in SIDES:
            own = sealed.buyer_key if job.role is Role.BUYER else sealed.provider_key
            key = formats.open_own(self._ctx.require(InboxKey).open, "job/key", own, bytes)
        else:
            given = (evidence.key for evidence in (await self.evidence(job)).values())
            key = next((k for k in given if formats.commitment_to(k) == sealed.commitment), b"")
            if not key:
                raise Unreadable("Neither side has given this agent the job's key.")
        brief = formats.open_brief(sealed, key)
        route = (self._directory.chain_id, job.parties[Role.BUYER], job.parties[Role.PROVIDER])
        if (brief.chain, brief.buyer, brief.provider) != route:
            raise Unreadable("It names another buyer, provider or chain, so it is a copy.")
        return key, brief

    async def text(self, job: Job) -> str:
        if (text := self._book.noted(job, "text")) is None:
            text = (await self._parcels.unpack((await self.brief(job))[1].parcel)).text
            self._book.note(job, "text", text)
        return str(text)

    async def result(self, job: Job) -> str:
        """It is kept once read, since the provider need not go on serving its blocks."""
        name = f"result {job.result_digest.hex()}"
        if (text := self._book.noted(job, name)) is None:
            key, _ = await self.brief(job)
            delivery = await self._contract.attachment(job, Attachment.DELIVERY)
            if digest_of(delivery) != job.result_digest:
                raise Unreadable("It does not match the digest that the provider gave.")
            parcel = formats.open_result(key, job.terms_hash, delivery)
            text = (await self._parcels.unpack(parcel)).text
            self._book.note(job, name, text)
        return str(text)

    async def evidence(self, job: Job) -> dict[Role, Evidence]:
        """What each side sealed to the steward, as far as this agent can open it."""
        found: dict[Role, Evidence] = {}
        if (opener := await self._stewards_opener(job)) is None:
            return found
        for role, kind in EVIDENCE.items():
            sealed = await self._contract.attachment(job, kind)
            with suppress(Unreadable):
                evidence = formats.open_own(opener, "job/evidence", sealed, Evidence)
                if (evidence.terms, evidence.side) == (job.terms_hash, SIDES[role]):
                    found[role] = evidence
        return found

    async def seal_result(self, job: Job, text: str) -> bytes:
        content, (key, _) = compose(text), await self.brief(job)
        return formats.seal_result(key, job.terms_hash, await self._parcels.pack(content))

    async def seal_evidence(self, job: Job, statement: str) -> bytes:
        """Empty if there is no steward."""
        assert job.role
        if len((statement := clean(statement)).encode()) > formats.INLINE_BYTES:
            raise LimitError(f"A statement holds at most {formats.INLINE_BYTES} bytes. Shorten it.")
        if (steward := job.parties.get(Role.STEWARD)) is None:
            return b""
        inbox_key, key = await self._contract.view("stewardKeyOf", job.id), b""
        if await self._directory.has_ended(steward):  # the contract's may have been retired
            inbox_key = await self._directory.last_inbox_key(steward) or inbox_key
        with suppress(Unreadable):
            key, _ = await self.brief(job)
        evidence = Evidence(job.terms_hash, SIDES[job.role], key, statement)
        try:
            return formats.seal_to(inbox_key, "job/evidence", evidence)
        except ValueError:  # a steward's broken key must not take away the right to dispute
            return formats.VERSION

    async def _stewards_opener(self, job: Job) -> Opener | None:
        if job.role is Role.STEWARD:
            return self._ctx.require(InboxKey).open
        if (steward := job.parties.get(Role.STEWARD)) and await self._stewards.is_devnets(steward):
            return self._stewards.open_as_devnets
        return None
