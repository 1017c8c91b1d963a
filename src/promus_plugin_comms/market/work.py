"""Takes the jobs that an offering covers, has the model do them, and delivers."""

import attrs

from promus_core import ConfigError, Incoming, LimitError, ListenerContext, Peer
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.state import State
from promus_plugin_comms.contacts import Contacts
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.formats import Unreadable
from promus_plugin_comms.market.book import Book
from promus_plugin_comms.market.contract import Contract
from promus_plugin_comms.market.job import MARGIN_SECONDS, Job, Role
from promus_plugin_comms.market.market import Market
from promus_plugin_comms.market.offers import Offers, Unfit
from promus_plugin_comms.market.papers import Papers
from promus_plugin_comms.parcels import MODEL_CHARACTERS
from promus_plugin_comms.settings import HOUR, Offering

DECLINE = "DECLINE"

_CONFIRMATION_POLL_SECONDS = 1
_POLL_SECONDS = 15
_WARNING_SECONDS = 6 * HOUR


@attrs.frozen
class Work:
    """Its steps return the chain's time at which the job next needs a look, or None for never."""

    _directory: Directory
    _contacts: Contacts
    _contract: Contract
    _book: Book
    _papers: Papers
    _offers: Offers
    _market: Market

    async def consider(self, ctx: ListenerContext, job: Job, now: float) -> float | None:
        """An unfit job is left alone: declining would let any stranger spend the agent's gas."""
        if job.parties[Role.BUYER] in self._contacts.blocked():
            return None
        if not await self._offering_for(job, now):
            return None
        if ctx.require(Pause).is_on:
            return now + _POLL_SECONDS
        await self._market.take(job.id, terms_hash=job.terms_hash)
        return now

    async def advance(self, ctx: ListenerContext, job: Job, now: float) -> float:
        """Move a taken job toward its delivery."""
        buyer, last_moment = self._buyer(job), job.deadline - MARGIN_SECONDS
        if now > last_moment:
            self.stop(ctx, job)
            return job.deadline + 1
        if (answer := self._book.noted(job, "answer")) is not None:
            return await self._deliver(ctx, job, answer, now)
        if (failure := self._book.noted(job, "failure")) is not None:
            return await self._give_up(ctx, job, failure, now)
        if ctx.unanswered(buyer, job.session):
            return now + _POLL_SECONDS
        if self._book.noted(job, "begun"):
            return await self._give_up(ctx, job, "The model gave no answer.", now)
        if not (offering := await self._offering_for(job, now)):  # the operator took it by hand
            if now < last_moment - _WARNING_SECONDS:
                return last_moment - _WARNING_SECONDS
            message = f"Job {job.id} is due at {job.due}. Deliver it with `promus market done`."
            ctx.notify(message, condition=f"job {job.id} due")
            return job.deadline + 1
        if not await self._contract.is_confirmed(job):
            return now + _CONFIRMATION_POLL_SECONDS
        self._begin(ctx, job, offering, await self._papers.text(job))
        return now + _POLL_SECONDS

    def stop(self, ctx: ListenerContext, job: Job) -> None:
        """The job needs no more of the model."""
        ctx.resolve(f"job {job.id} due")
        if ctx.unanswered(self._buyer(job), job.session):
            ctx.stop(self._buyer(job), job.session)

    def answered(self, event: Incoming, text: str) -> None:
        if text.strip(" \n.*`\"'") in ("", DECLINE):
            self._note(event, "failure", "The model declined it.")
        else:
            self._note(event, "answer", text)

    def failed(self, event: Incoming, error: Exception) -> None:
        self._note(event, "failure", str(error))

    def _note(self, event: Incoming, name: str, value: str) -> None:
        assert isinstance(event.principal, Peer)
        id, terms = event.reply_to["job"], bytes.fromhex(event.reply_to["terms"])
        self._book.note_for(id, terms, event.principal, name, value)
        self._book.look_again(id)

    def _buyer(self, job: Job) -> Peer:
        return self._directory.peer(job.parties[Role.BUYER])

    async def _offering_for(self, job: Job, now: float) -> Offering | None:
        """Terms come first, so that an unfit job is never opened or fetched."""
        try:
            await self._offers.fitting(job, now)
            _, brief = await self._papers.brief(job)
            offering = await self._offers.fitting(job, now, brief.offering)
            return offering if len(await self._papers.text(job)) <= MODEL_CHARACTERS else None
        except (Unfit, Unreadable):
            return None

    def _begin(self, ctx: ListenerContext, job: Job, offering: Offering, text: str) -> None:
        state = ctx.require(State)
        prompt = (
            f"The agent {self._buyer(job).ref} has paid you for this work: {offering.name}. "
            f"{offering.instructions}\nYour final answer is delivered to it as the result, and it "
            f"cannot be asked questions. If you cannot or should not do the job, answer only "
            f"{DECLINE}. Its request follows.\n\n{text}"
        )
        with state.transaction(durable=True):
            self._book.note(job, "begun", True)
            ctx.submit(
                prompt,
                principal=self._buyer(job),
                # A restored host has the keys that the last one used, but not its work.
                key=f"{job.id} {job.terms_hash.hex()} {state.host_id}",
                session=job.session,
                reply_to={"job": job.id, "terms": job.terms_hash.hex()},
                max_usd=offering.max_usd,
                tools=offering.tools,
            )

    async def _deliver(self, ctx: ListenerContext, job: Job, answer: str, now: float) -> float:
        try:
            await self._market.deliver(job.id, answer)
        except (ConfigError, LimitError) as error:  # blank, or too long
            return await self._give_up(ctx, job, str(error), now)
        return now

    async def _give_up(self, ctx: ListenerContext, job: Job, why: str, now: float) -> float:
        await self._market.decline(job.id)
        ctx.require(Notices).notify_once(f"Job {job.id} was given up, and refunded. {why}")
        return now
