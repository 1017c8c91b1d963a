"""Reads the market contract, and sends to it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import attrs

from promus_core import Chain, ConfigError, PluginContext, Wallet
from promus_core.chain import MARKET, Asset, Call, Receipt, Reverted, read_asset
from promus_core.clock import Clock
from promus_core.ledger import Ledger
from promus_core.origin import Origin, current_origin
from promus_core.wallet import Status, open_operator
from promus_plugin_comms.directory import Directory, Party
from promus_plugin_comms.market.job import Job, JobError, JobState, Role, session_of

_PAGE = 500
_IDLE_SECONDS = 30


class JobList(IntEnum):
    BOUGHT = 0
    OFFERED = 1
    TAKEN = 2
    JUDGING = 3


class Attachment(IntEnum):
    BRIEF = 0
    DELIVERY = 1
    BUYER_EVIDENCE = 2
    PROVIDER_EVIDENCE = 3


class UnknownJob(JobError):
    """It never existed, or a reorganisation has undone it."""


class Contract:
    def __init__(self, ctx: PluginContext, directory: Directory) -> None:
        self._ctx = ctx
        self._directory = directory
        self._chain = ctx.require(Chain)
        self._assets: dict[str | None, Asset] = {}

    async def view(self, function: str, *arguments: Any, block: int | str = "latest") -> Any:
        return await self._chain.read(MARKET.call(function, *arguments), block=block)

    async def job(self, id: int, block: int | str = "latest") -> Job:
        unknown = UnknownJob(f"There is no job {id}. `promus market list` shows this agent's.")
        if not 0 < id < 2**63:
            raise unknown
        try:
            held = await self.view("jobOf", id, block=block)
        except Reverted as error:
            raise unknown from error
        me, named = await self._directory.me(), {role: held[role].values() for role in Role}
        parties = {role: Party(*party) for role, party in named.items() if any(party)}
        return Job(
            id=id,
            state=JobState.numbered(held["state"]),
            role=next((role for role, party in parties.items() if party == me), None),
            parties=parties,
            names={role: self._directory.name(party) for role, party in parties.items()},
            asset=await self._asset_of_job(held["asset"]),
            amount=held["amount"],
            deadline=held["deadline"],
            review_seconds=held["reviewWindow"],
            dispute_seconds=held["disputeWindow"],
            fallback_share=held["fallbackShare"],
            payout=held["payout"],
            fee=held["fee"],
            terms_hash=held["termsHash"],
            result_digest=held["resultDigest"],
        )

    async def asset(self, token: str | None) -> Asset:
        if token not in self._assets:
            self._assets[token] = await read_asset(self._chain, token)
        return self._assets[token]

    async def attachment(self, job: Job, kind: Attachment) -> bytes:
        return bytes(await self.view("attachmentOf", job.id, kind))

    async def open_jobs(self, which: JobList, block: int) -> list[int]:
        """At one block, since removals reorder a list."""
        me, ids = await self._directory.me(), list[int]()
        while True:
            span = (len(ids), len(ids) + _PAGE)
            page = await self.view("openJobsOf", me, which, *span, block=block)
            ids += page["jobIds"]
            if len(ids) >= page["total"] or not page["jobIds"]:
                return ids

    async def now(self) -> float:
        return await self._chain.now(self._clock)

    async def is_confirmed(self, job: Job) -> bool:
        """Whether its present state is as deep as the network's listeners wait for."""
        depth, head = self._chain.network.confirmations, await self._chain.block()
        if not (depth and head) or self._clock.now() - head.timestamp > _IDLE_SECONDS:
            return True
        try:
            return await self.job(job.id, max(head.number - depth, 0)) == job
        except UnknownJob:
            return False

    async def send(self, job_id: int | None, action: str, call: Call) -> Receipt:
        """A call that the job's state asks for now. The contract refuses a second one."""
        me, wallet = await self._directory.me(), self._ctx.require(Wallet)
        if current_origin.get() is None and await self._directory.has_ended(me):
            return await self.send_as_owner(me, call)
        await wallet.refresh()
        name = f"job {job_id}: {action}" if job_id else f"market: {action}"
        with self._filed_under(job_id):
            return await wallet.housekeep(call, self._unspent_intent(name))

    async def send_as_owner(self, party: Party, call: Call) -> Receipt:
        owner = await self._directory.owner(party)
        async with open_operator(self._ctx.config, self._chain) as operator:
            if operator.address != owner:
                raise JobError(
                    f"Only {owner} can do that for {self._directory.name(party)}, but the operator "
                    f"here is {operator.address}. Use that wallet."
                )
            return await operator.send(call)

    @property
    def _clock(self) -> Clock:
        return self._ctx.require(Clock)

    async def _asset_of_job(self, address: str) -> Asset:
        try:
            return await self.asset(address)
        except ConfigError:  # a stranger can fund a job with anything
            return Asset(address, "units", 0)

    def _unspent_intent(self, name: str) -> str:
        """One that is still pending goes on. One that was mined may since have been undone."""
        wallet, records = self._ctx.require(Wallet), self._ctx.require(Ledger).transactions

        def is_free(intent: str) -> bool:
            entry = wallet.find(intent)
            return entry.status is Status.PENDING if entry else records.find(intent) is None

        later = (f"{name} #{number}" for number in itertools.count(2))
        return next(filter(is_free, itertools.chain([name], later)))

    @contextmanager
    def _filed_under(self, job_id: int | None) -> Iterator[None]:
        """A tool call keeps its own session, since that is where the operator is asked."""
        origin = current_origin.get() or Origin(plugin=self._ctx.plugin)
        if job_id and not origin.tool:
            origin = attrs.evolve(origin, session=session_of(job_id))
        token = current_origin.set(origin)
        try:
            yield
        finally:
            current_origin.reset(token)
