"""All that an operator can do in the market. Each step gives the job as it then stands."""

from collections.abc import Awaitable, Collection, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, Unpack

import attrs

from promus_core import Chain, ChainError, PluginContext, StorageError, WalletError
from promus_core.chain import MARKET, ZERO_ADDRESS, Reverted, parse_address
from promus_core.storage import digest_of
from promus_plugin_comms.directory import Directory
from promus_plugin_comms.formats import Unreadable
from promus_plugin_comms.market.accounts import Account, read_accounts
from promus_plugin_comms.market.book import Book
from promus_plugin_comms.market.contract import Contract, JobList, UnknownJob
from promus_plugin_comms.market.credits import Collected, Credits
from promus_plugin_comms.market.funding import Funding, Order, TermChanges, basis_points
from promus_plugin_comms.market.job import (
    MARGIN_SECONDS,
    SIDES,
    Job,
    JobError,
    JobState,
    Role,
    percent,
)
from promus_plugin_comms.market.offers import Offers, Unfit
from promus_plugin_comms.market.papers import Papers
from promus_plugin_comms.market.stewards import Stewards

_ALL = -1


@attrs.frozen(kw_only=True)
class JobFile:
    """A job with what this agent can read of it. `proposals` are the provider's percentages."""

    job: Job
    text: str | None
    result: str | None
    statements: dict[Role, str]
    proposals: dict[Role, Decimal]
    problems: list[str]
    overdue: bool
    credit: int
    """All that waits to be collected in the job's asset."""


@attrs.frozen
class Market:
    _ctx: PluginContext
    _directory: Directory
    _contract: Contract
    _book: Book
    _papers: Papers
    _stewards: Stewards
    _offers: Offers
    _funding: Funding
    _credits: Credits

    async def create(
        self,
        to: str,
        text: str,
        amount: str | Decimal,
        token: str | None = None,
        *,
        offering: str | None = None,
        key: str | None = None,
        confirm: bool = False,
        **changes: Unpack[TermChanges],
    ) -> Job:
        """Fund a job, as a payment under the wallet's policy.

        Args:
            amount: In whole units of ETH, or of the ERC-20 at `token`.
            offering: Which of the provider's offerings is wanted.
            key: Names the job, so that a script can repeat this and fund it once.
            confirm: Ask the operator even within an allowance.
        """
        terms = attrs.evolve(self._ctx.settings, **changes)
        return await self._funding.fund(
            Order(
                to=to,
                text=text,
                amount=amount,
                token=token,
                offering=offering,
                terms=terms,
                key=key,
                confirm=confirm,
            )
        )

    async def job(self, id: int) -> Job:
        return await self._contract.job(id)

    async def jobs(self, *, limit: int = 50) -> list[Job]:
        """Open ones first, and then the latest."""
        await self._book.catch_up()
        found = []
        for id in self._book.ids(limit):
            with suppress(UnknownJob):
                found.append(await self.job(id))
        return [job for job in found if job.role]

    async def commitments(self) -> list[int]:
        """The open jobs that the agent has funded or taken."""
        block = await self._ctx.require(Chain).block_number()
        lists = (JobList.BOUGHT, JobList.TAKEN)
        return sorted([id for each in lists for id in await self._contract.open_jobs(each, block)])

    async def show(self, id: int) -> JobFile:
        job, papers, problems = await self.job(id), self._papers, list[str]()
        now = await self._contract.now()

        async def read(what: str, reading: Awaitable[str]) -> str | None:
            try:
                return await reading
            except (Unreadable, StorageError) as error:
                problems.append(f"The {what} cannot be read. {error}")
                return None

        text = await read("text", papers.text(job))
        result = await read("result", papers.result(job)) if any(job.result_digest) else None
        if (job.role, job.state) == (Role.PROVIDER, JobState.FUNDED) and text is not None:
            try:
                await self._offers.fitting(job, now, (await papers.brief(job))[1].offering)
            except Unfit as error:
                problems.append(str(error))
        offered = {
            role: await self._contract.view("proposalOf", id, s) for role, s in SIDES.items()
        }
        return JobFile(
            job=job,
            text=text,
            result=result,
            statements={role: e.statement for role, e in (await papers.evidence(job)).items()},
            proposals={role: percent(p["share"]) for role, p in offered.items() if p["stands"]},
            problems=problems,
            overdue=job.state.is_open and now > job.deadline,
            credit=await self._credits.balance(job.asset) if job.is_own or job.own_part else 0,
        )

    async def take(self, id: int, *, terms_hash: bytes | None = None) -> Job:
        """With `terms_hash`, only if the id still names the job that was read."""
        job = await self._expect(id, "take", [Role.PROVIDER], JobState.FUNDED)
        await self._require_time_to_deliver(job)
        await self._require_readable(job, "text", self._papers.text(job))
        self._credits.remember(job.asset)
        return await self._step(job, "take", terms_hash or job.terms_hash)

    async def decline(self, id: int) -> Job:
        job = await self._expect(id, "decline", [Role.PROVIDER], JobState.FUNDED, JobState.TAKEN)
        return await self._step(job, "decline")

    async def deliver(self, id: int, text: str) -> Job:
        job = await self._expect(id, "deliver", [Role.PROVIDER], JobState.TAKEN)
        delivery = await self._papers.seal_result(job, text)
        await self._require_time_to_deliver(job)
        return await self._step(job, "markDone", digest_of(delivery), delivery)

    async def cancel(self, id: int) -> Job:
        job = await self._expect(id, "cancel", [Role.BUYER], JobState.FUNDED)
        return await self._step(job, "cancel")

    async def accept(self, id: int) -> Job:
        job = await self._expect(id, "accept", [Role.BUYER], JobState.DONE)
        await self._require_readable(job, "result", self._papers.result(job))
        return await self._step(job, "accept", job.result_digest)

    async def dispute(self, id: int, statement: str = "") -> Job:
        """This lets the steward read the job's text and result."""
        job = await self._expect(id, "dispute", [Role.BUYER], JobState.DONE)
        return await self._step(job, "dispute", await self._papers.seal_evidence(job, statement))

    async def give_evidence(self, id: int, statement: str) -> Job:
        """In place of this side's earlier statement."""
        job = await self._expect(id, "give evidence in", SIDES, JobState.DISPUTED)
        if not (evidence := await self._papers.seal_evidence(job, statement)):
            raise JobError(f"Job {id} has no steward to read that. Propose a split, or wait.")
        assert job.role
        return await self._step(job, "giveEvidence", SIDES[job.role], evidence)

    async def propose_split(self, id: int, percent: str | Decimal) -> Job:
        """The provider's share. The job ends, with no fee, once both sides propose the same."""
        job = await self._expect(id, "split", SIDES, JobState.DISPUTED)
        assert job.role
        return await self._step(job, "proposeSplit", SIDES[job.role], basis_points(percent))

    async def rule(self, id: int, percent: str | Decimal) -> Job:
        """Give the provider this share. The steward's owner signs, and never the agent."""
        job, call = await self.job(id), MARKET.call("rule", id, basis_points(percent))
        if (steward := job.parties.get(Role.STEWARD)) is None:
            raise JobError(f"Job {id} has no steward. Its sides can agree a split, or wait.")
        _require_state(job, "rule on", JobState.DISPUTED)
        if await self._contract.now() > job.deadline:
            raise _too_late(job)
        if await self._stewards.is_devnets(steward):
            await self._stewards.send_as_devnets(call)
        else:
            await self._contract.send_as_owner(steward, call)
        return await self._settled(id)

    async def expire(self, id: int) -> Job:
        """End any job whose deadline has passed."""
        job = await self.job(id)
        _require_state(job, "expire", *(state for state in JobState if state.is_open))
        if await self._contract.now() <= job.deadline:
            raise JobError(f"Job {id} is {job.state} until {job.due}. Wait until then.")
        return await self._step(job, "expire")

    async def collect(self, tokens: Iterable[str] = ()) -> Collected:
        """End the agent's overdue jobs, and withdraw its credits in known assets and `tokens`."""
        now = await self._contract.now()
        for id in await self.commitments():
            if now > (job := await self.job(id)).deadline and job.state.is_open:
                await self._contract.send(id, "expire", MARKET.call("expire", id))
        return await self._credits.collect(tokens)

    async def set_payee(self, address: str | None) -> None:
        """Have credits paid there, out of a stolen agent key's reach. The owner signs."""
        me, payee = await self._directory.me(), parse_address(address or ZERO_ADDRESS)
        await self._contract.send_as_owner(me, MARKET.call("setPayee", me, payee))

    async def accounts(self) -> list[Account]:
        """Each job's revenue, gas and model cost."""
        await self._book.catch_up()
        return await read_accounts(self._ctx, self._contract, self._book.ids(_ALL))

    async def _expect(self, id: int, doing: str, roles: Collection[Role], *states: JobState) -> Job:
        job = await self.job(id)
        if job.role not in roles:
            who = " or ".join(roles)
            raise JobError(f"Only its {who} can {doing} job {id}, and this agent is not that.")
        _require_state(job, doing, *states)
        return job

    async def _require_time_to_deliver(self, job: Job) -> None:
        if await self._contract.now() > job.deadline - MARGIN_SECONDS:
            raise JobError(
                f"Job {job.id} is due at {job.due}. A result sent in its last "
                f"{MARGIN_SECONDS // 60} minutes could be read and go unpaid, so decline it."
            )

    async def _require_readable(self, job: Job, what: str, reading: Awaitable[str]) -> None:
        try:
            await reading
        except (Unreadable, StorageError) as error:
            raise JobError(f"The {what} of job {job.id} cannot be read. {error}") from error

    async def _step(self, job: Job, function: str, *arguments: Any) -> Job:
        # A pending call is continued in place of a repeat, so each share needs a name of its own.
        action = f"{function} {arguments[-1]}" if function == "proposeSplit" else function
        try:
            await self._contract.send(job.id, action, MARKET.call(function, job.id, *arguments))
        except Reverted as error:
            if error.name == "DeadlinePassed":
                raise _too_late(job) from error
            raise
        return await self._settled(job.id)

    async def _settled(self, id: int) -> Job:
        """The job now. If it has just ended, this agent's part is fetched."""
        job = await self.job(id)
        if job.role:
            self._book.enter(job)
            self._book.look_again(id)
        if job.is_own and job.own_part:
            with suppress(ChainError, WalletError):  # the step is made, and the credit stays
                await self._credits.withdraw(job.asset, id, dust=False)
        return job


def _require_state(job: Job, doing: str, *states: JobState) -> None:
    if job.state not in states:
        raise JobError(
            f"Job {job.id} is {job.state}, and one can {doing} only a job that is "
            f"{' or '.join(states)}. See `promus market show {job.id}`."
        )


def _too_late(job: Job) -> JobError:
    return JobError(f"The time for that ended at {job.due}. Run `promus market expire {job.id}`.")
