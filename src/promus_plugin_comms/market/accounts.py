"""What each job earned and cost: the contract's amounts beside the ledger's lines."""

import re
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal

import attrs

from promus_core import Chain, PluginContext
from promus_core.chain import MARKET
from promus_core.ledger import Ledger, Line
from promus_plugin_comms.market.contract import Contract, UnknownJob
from promus_plugin_comms.market.funding import INTENT
from promus_plugin_comms.market.job import Job, Role

_JOB = re.compile(r"job[ -]([0-9]{1,18})(?::|$)")


@attrs.frozen
class Account:
    """`revenue` and `paid` are in base units of the job's asset. Escrow counts as paid."""

    job: Job
    revenue: int
    paid: int
    gas_wei: int
    model_usd: Decimal


async def read_accounts(ctx: PluginContext, contract: Contract, also: list[int]) -> list[Account]:
    """The jobs that the ledger knows, and those of `also` that earned something."""
    lines: dict[int, list[Line]] = defaultdict(list)
    for line in ctx.require(Ledger).lines():
        if id := await _job_of(ctx, line):
            lines[id].append(line)
    accounts = []
    for id in sorted({*lines, *also}):
        with suppress(UnknownJob):
            job, own = await contract.job(id), lines[id]
            is_buyer = job.role is Role.BUYER
            revenue, paid = (0, job.amount - job.refund) if is_buyer else (job.own_part, 0)
            if own or revenue or paid:
                gas, usd = sum(each.fee_wei for each in own), sum(each.usd for each in own)
                accounts.append(Account(job, revenue, paid, gas, Decimal(usd)))
    return accounts


async def _job_of(ctx: PluginContext, line: Line) -> int | None:
    if line.tx and (line.intent or "").startswith(INTENT):
        receipt = await ctx.require(Chain).receipt(line.tx)
        funded = MARKET.events("JobFunded", receipt.logs) if receipt else []
        return int(funded[-1].arguments["jobId"]) if funded else None
    named = _JOB.match(line.intent or line.session or "") if line.plugin == ctx.plugin else None
    return int(named[1]) if named else None
