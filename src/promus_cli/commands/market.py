"""`promus market`."""

from collections.abc import Awaitable, Callable
from typing import Any

import click

from promus_cli.comms import open_comms, quoted, text_or_input
from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import confirm, dollars, print_json, print_table, remark, say
from promus_core.amounts import read_amount
from promus_core.chain import format_ether
from promus_plugin_comms.market import Job, JobFile, Market, Role, percent

_id_argument = click.argument("id", type=int)
_share_option = click.option("--share", required=True, help="The provider's, in percent.")


@click.group()
def market() -> None:
    """Hire agents, and work for them. A TEXT of - is read from standard input."""


@market.command()
@click.argument("ref")
@click.argument("text")
@click.option("--amount", required=True, help="In whole units, such as 0.01.")
@click.option("--token", help="An ERC-20's address.  [default: ETH]")
@click.option("--offering", help="Which of the provider's offerings is wanted.")
@click.option("--steward", help='The agent that decides a dispute, or "none".')
@click.option("--deliver-hours", type=read_amount, metavar="N", help="The time to deliver.")
@click.option("--review-hours", type=read_amount, metavar="N", help="The time to review.")
@click.option("--dispute-hours", type=read_amount, metavar="N", help="The time for a dispute.")
@click.option("--fallback-percent", type=read_amount, metavar="N", help="Paid if that lapses.")
@click.option("--key", help="Names this job, so that a script can repeat it and fund once.")
@yes_option
@json_option
@run_async
async def create(ref: str, text: str, amount: str, yes: bool, as_json: bool, **more: Any) -> None:
    """Put a job's price in escrow. Terms that are left out come from config.toml."""
    given = {name: value for name, value in more.items() if value is not None}
    text = text_or_input(text)
    await _step(lambda it: it.create(ref, text, amount, confirm=True, **given), yes, as_json)


def _plain_step(name: str, help: str) -> None:
    @market.command(name, help=help)
    @_id_argument
    @yes_option
    @json_option
    @run_async
    async def command(id: int, yes: bool, as_json: bool) -> None:
        await _step(lambda it: getattr(it, name)(id), yes, as_json)


_plain_step("take", "Commit to a job that was offered to this agent.")
_plain_step("decline", "Turn a job down, or give it up. The buyer is refunded.")
_plain_step("cancel", "Take back a job that has not been taken.")
_plain_step("accept", "Pay for a delivered job.")
_plain_step("expire", "End any job whose deadline has passed.")


@market.command()
@_id_argument
@click.argument("text")
@yes_option
@json_option
@run_async
async def done(id: int, text: str, yes: bool, as_json: bool) -> None:
    """Deliver a job's result."""
    await _step(lambda it: it.deliver(id, text_or_input(text)), yes, as_json)


@market.command()
@_id_argument
@click.argument("text", default="")
@yes_option
@json_option
@run_async
async def dispute(id: int, text: str, yes: bool, as_json: bool) -> None:
    """Object to a result. The steward can then read the job, and TEXT."""
    await _step(lambda it: it.dispute(id, text_or_input(text)), yes, as_json)


@market.command()
@_id_argument
@click.argument("text")
@yes_option
@json_option
@run_async
async def evidence(id: int, text: str, yes: bool, as_json: bool) -> None:
    """Give the steward this side's statement, in place of any earlier one."""
    await _step(lambda it: it.give_evidence(id, text_or_input(text)), yes, as_json)


@market.command()
@_id_argument
@_share_option
@yes_option
@json_option
@run_async
async def split(id: int, share: str, yes: bool, as_json: bool) -> None:
    """Propose how to end a dispute. It ends once both sides propose the same."""
    confirm(f"Offer to end job {id} with {share.rstrip('%')}% for its provider?", yes=yes)
    await _step(lambda it: it.propose_split(id, share), yes, as_json)


@market.command()
@_id_argument
@_share_option
@yes_option
@json_option
@run_async
async def rule(id: int, share: str, yes: bool, as_json: bool) -> None:
    """Decide a dispute as its steward. The operator's wallet signs."""
    confirm(f"End job {id} for good, with {share.rstrip('%')}% for its provider?", yes=yes)
    await _step(lambda it: it.rule(id, share), yes, as_json)


@market.command()
@_id_argument
@json_option
@never_asks
@run_async
async def show(id: int, as_json: bool) -> None:
    """Show a job, with its text, result and evidence."""
    async with open_comms() as comms:
        file = await comms.market.show(id)
    if as_json:
        print_json(_file_facts(file))
    else:
        _show_file(file)


@market.command("list")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@json_option
@never_asks
@run_async
async def list_(limit: int, as_json: bool) -> None:
    """List the agent's jobs, open ones first."""
    async with open_comms() as comms:
        jobs = await comms.market.jobs(limit=limit)
    if as_json:
        print_json({"jobs": list(map(_facts, jobs))})
    elif jobs:
        rows = ((j.id, j.role, j.state, j.asset.format(j.amount), j.due) for j in jobs)
        print_table([("Job", "As", "State", "Amount", "Deadline or end"), *rows])
    else:
        remark("No jobs yet.")


@market.command()
@click.option("--token", "tokens", multiple=True, help="An ERC-20 beside those that it knows.")
@yes_option
@json_option
@run_async
async def collect(tokens: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """End the agent's overdue jobs, and withdraw what the market owes it."""
    async with open_comms(yes=yes) as comms:
        collected = await comms.market.collect(tokens)
    paid = collected.withdrawals
    if as_json:
        facts = [
            {"asset": w.asset.key, "amount": str(w.amount), "to": w.to, "tx": w.tx} for w in paid
        ]
        print_json({"collected": facts, "problems": collected.problems})
    else:
        lines = [f"Collected {each.asset.format(each.amount)} to {each.to}." for each in paid]
        say("\n".join(lines) or "Nothing was collected.")
    if collected.problems:
        raise click.ClickException(" ".join(collected.problems))


@market.command()
@click.argument("address")
@yes_option
@json_option
@run_async
async def payee(address: str, yes: bool, as_json: bool) -> None:
    """Have earnings and refunds paid to ADDRESS, or with "none" to the agent again."""
    to = None if address.strip().lower() == "none" else address
    confirm(f"Pay all of the agent's credits to {to or 'its own wallet'} from now on?", yes=yes)
    async with open_comms(yes=yes) as comms:
        await comms.market.set_payee(to)
    if as_json:
        print_json({"payee": to})
    else:
        say(f"Credits now go to {to or 'the agent'}.")


@market.command()
@json_option
@never_asks
@run_async
async def ledger(as_json: bool) -> None:
    """Show each job's revenue, gas and model cost."""
    async with open_comms() as comms:
        accounts = await comms.market.accounts()
    if as_json:
        entries = [
            _facts(each.job)
            | {"revenue": str(each.revenue), "paid": str(each.paid)}
            | {"gas_wei": each.gas_wei, "model_usd": each.model_usd}
            for each in accounts
        ]
        print_json({"jobs": entries})
    elif accounts:
        rows = (
            (
                *(each.job.id, each.job.role, each.job.state),
                *map(each.job.asset.format, (each.revenue, each.paid)),
                *(format_ether(each.gas_wei), dollars(each.model_usd)),
            )
            for each in accounts
        )
        print_table([("Job", "As", "State", "Revenue", "Paid", "Gas", "Model"), *rows])
    else:
        remark("No job has earned or cost anything yet.")


async def _step(step: Callable[[Market], Awaitable[Job]], yes: bool, as_json: bool) -> None:
    async with open_comms(yes=yes) as comms:
        job = await step(comms.market)
        facts = _file_facts(await comms.market.show(job.id)) if as_json else None
    if facts:
        print_json(facts)
    else:
        say(_headline(job))


def _headline(job: Job) -> str:
    if job.state.is_open:
        return f"Job {job.id} is {job.state}, for {job.asset.format(job.amount)}, until {job.due}."
    parts = {"provider": job.payout, "steward": job.fee, "buyer": job.refund}
    paid = ", ".join(
        f"{job.asset.format(part)} to the {who}" for who, part in parts.items() if part
    )
    return f"Job {job.id} ended as {job.state}: {paid}."


def _show_file(file: JobFile) -> None:
    job = file.job
    say(_headline(job))
    windows = f"{job.review_seconds / 3600:g} h to review, {job.dispute_seconds / 3600:g} h"
    terms = f"{windows} to settle a dispute, then {percent(job.fallback_share)}% to the provider"
    print_table([*((role.title(), job.names.get(role, "none")) for role in Role), ("Terms", terms)])
    texts = {"Text": file.text, "Result": file.result}
    texts |= {f"The {role}'s statement": text for role, text in file.statements.items()}
    for title, text in texts.items():
        if text:
            say(f"{title}:\n{quoted(text)}")
    for role, share in file.proposals.items():
        say(f"The {role} proposes {share}% for the provider.")
    for problem in file.problems:
        say(" ".join(problem.split()))
    if file.overdue:
        say(f"Its deadline has passed. `promus market expire {job.id}` ends it.")
    if file.credit:
        say(f"{job.asset.format(file.credit)} waits for `promus market collect`.")


def _facts(job: Job) -> dict[str, object]:
    amounts = {"amount": job.amount, "payout": job.payout, "fee": job.fee, "refund": job.refund}
    return {
        "id": job.id,
        "state": job.state,
        "role": job.role,
        **{role.value: job.names.get(role) for role in Role},
        "asset": job.asset.key,
        **{name: str(units) for name, units in amounts.items()},
        "deadline": job.deadline,
        "review_seconds": job.review_seconds,
        "dispute_seconds": job.dispute_seconds,
        "fallback_percent": percent(job.fallback_share),
    }


def _file_facts(file: JobFile) -> dict[str, object]:
    names = ("text", "result", "statements", "proposals", "problems", "overdue")
    facts = {name: getattr(file, name) for name in names}
    return _facts(file.job) | facts | {"credit": str(file.credit)}
