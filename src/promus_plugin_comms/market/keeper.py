"""Does what each job's state and deadline call for, with no model."""

import logging
from functools import partial

from promus_core import Chain, ChainError, ListenerContext, PromusError, StorageError, Wallet
from promus_core.chain import ETH
from promus_core.events import next_pause
from promus_core.notices import Notices
from promus_plugin_comms.errands import Errands, poll
from promus_plugin_comms.formats import Unreadable
from promus_plugin_comms.market.book import Book, Due
from promus_plugin_comms.market.contract import Attachment, Contract, UnknownJob
from promus_plugin_comms.market.credits import Credits
from promus_plugin_comms.market.job import Job, JobState, Role, percent
from promus_plugin_comms.market.market import Market
from promus_plugin_comms.market.papers import Papers
from promus_plugin_comms.market.work import Work
from promus_plugin_comms.settings import HOUR

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 600
"""A reorganisation can undo a step before any log of it was given, and then none says so."""
_PATIENCE_SECONDS = 60


class Keeper:
    def __init__(
        self,
        contract: Contract,
        book: Book,
        papers: Papers,
        credits: Credits,
        market: Market,
        work: Work,
    ) -> None:
        self._contract = contract
        self._book = book
        self._papers = papers
        self._credits = credits
        self._market = market
        self._work = work
        self._pauses: dict[int, float] = {}
        self._is_starting = True

    async def run(self, ctx: ListenerContext) -> None:
        self._book.look_again()  # the offerings may have changed
        self._is_starting = True
        await poll(ctx, partial(self._look, ctx))

    async def _look(self, ctx: ListenerContext, errands: Errands) -> None:
        if self._is_starting:
            await ctx.require(Wallet).reconcile()
        await self._book.catch_up()
        if self._is_starting:
            self._is_starting = False
            errands.start("collect", partial(self._collect, ctx))
        now = await self._contract.now()
        for due in self._book.due(now):
            errands.start(due.id, partial(self._attend, ctx, due, now))

    async def _collect(self, ctx: ListenerContext) -> None:
        """For jobs that ended while no host was there to see it."""
        try:
            problems = (await self._credits.collect(dust=False)).problems
        except PromusError as error:
            problems = [f"Credits were not collected. {error}"]
        for problem in problems:
            ctx.require(Notices).notify_once(problem)

    async def _attend(self, ctx: ListenerContext, due: Due, now: float) -> None:
        job, stuck = None, f"job {due.id} stuck"
        try:
            job = await self._contract.job(due.id)
            self._book.enter(job)
            again = await self._tend(ctx, job, now)
        except UnknownJob:
            # A node that lags behind the one that gave the log has not heard of it either.
            if self._pause(due.id) < _PATIENCE_SECONDS and not ctx.require(Chain).network.local:
                return self._book.schedule(due, now + self._pauses[due.id])
            self._book.remove(due.id)
        except Exception as error:  # whatever one job does, the others have deadlines
            if not isinstance(error, PromusError):
                logger.exception("Tending job %d failed", due.id)
            # Strangers choose whether their own blocks can be fetched, so that is no news.
            is_news = not (isinstance(error, StorageError) and job and not job.is_own)
            if self._pause(due.id) >= _PATIENCE_SECONDS and is_news:
                ctx.notify(f"Job {due.id} is held up. {error}", condition=stuck)
            return self._book.schedule(due, now + self._pauses[due.id])
        else:
            if again is not None and job.is_own:
                again = min(again, now + _RECHECK_SECONDS)
            self._book.schedule(due, again)
        self._pauses.pop(due.id, None)
        return ctx.resolve(stuck)

    def _pause(self, id: int) -> float:
        self._pauses[id] = next_pause(self._pauses.get(id, 0))
        return self._pauses[id]

    async def _tend(self, ctx: ListenerContext, job: Job, now: float) -> float | None:
        """Returns the chain's time at which the job next needs a look, or None for never."""
        if job.role is Role.PROVIDER and job.state not in (JobState.FUNDED, JobState.TAKEN):
            self._work.stop(ctx, job)
        if job.state is not JobState.DONE:
            ctx.resolve(f"job {job.id} delivered")
            ctx.resolve(f"job {job.id} closing")
        if not job.state.is_open:
            return await self._close(ctx, job, now)
        if job.is_own and now > job.deadline:
            return await self._expire(job, now)
        match job.role, job.state:
            case Role.PROVIDER, JobState.FUNDED:
                return await self._work.consider(ctx, job, now)
            case Role.PROVIDER, JobState.TAKEN:
                return await self._work.advance(ctx, job, now)
            case Role.BUYER, JobState.DONE:
                return await self._review(ctx, job, now)
            case _, JobState.DISPUTED if job.role:
                await self._argue(ctx, job)
        return job.deadline + 1 if job.is_own else None

    async def _close(self, ctx: ListenerContext, job: Job, now: float) -> float | None:
        ctx.resolve(f"job {job.id} disputed")
        if job.own_part and (job.is_own or job.asset == ETH):
            await self._credits.withdraw(job.asset, job.id, dust=False)
        settled_at = job.deadline + _RECHECK_SECONDS
        return settled_at if job.is_own and now < settled_at else None

    async def _expire(self, job: Job, now: float) -> float:
        """The side that gains goes first, so that both do not pay for the one transaction."""
        first = Role.BUYER if job.state in (JobState.FUNDED, JobState.TAKEN) else Role.PROVIDER
        if job.role is not first and now <= job.deadline + HOUR:
            return job.deadline + HOUR + 1
        await self._market.expire(job.id)
        return now

    async def _review(self, ctx: ListenerContext, job: Job, now: float) -> float:
        last_call, show = job.deadline - job.review_seconds / 4, f"`promus market show {job.id}`"
        try:
            await self._papers.result(job)
        except ChainError:
            raise
        except Exception as error:  # silence pays, so no way of breaking the read may end in it
            is_final = isinstance(error, Unreadable)
            if not is_final and now < last_call:
                waited = now - (job.deadline - job.review_seconds)
                return min(now + max(waited, 1), last_call)
            why = "does not decrypt" if is_final else "cannot be fetched"
            await self._market.dispute(job.id, f"The result {why}.")
            ctx.require(Notices).notify_once(f"The result of job {job.id} {why}. {error}")
            return now
        if now < last_call:
            message = f"Job {job.id} is done. Review it by {job.due} with {show}."
            ctx.notify(message, condition=f"job {job.id} delivered")
            return last_call
        message = f"Job {job.id} pays its provider at {job.due}, unless you dispute it. See {show}."
        ctx.notify(message, condition=f"job {job.id} closing")
        return job.deadline + 1

    async def _argue(self, ctx: ListenerContext, job: Job) -> None:
        has_steward = Role.STEWARD in job.parties
        needs = "your ruling" if job.role is Role.STEWARD else "a ruling or an agreed split"
        ctx.notify(
            f"Job {job.id} is disputed. Without {needs if has_steward else 'an agreed split'} by "
            f"{job.due}, its provider gets {percent(job.fallback_share)}%. "
            f"See `promus market show {job.id}`.",
            condition=f"job {job.id} disputed",
        )
        # The buyer may have sealed a false key, which would leave the steward blind.
        owes_key = job.role is Role.PROVIDER and has_steward
        if owes_key and not await self._contract.attachment(job, Attachment.PROVIDER_EVIDENCE):
            await self._market.give_evidence(job.id, "The result is as delivered.")
