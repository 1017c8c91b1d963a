import asyncio

import click

from promus_cli.approver import explain, unless_ended
from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import is_interactive, local_time, print_json, print_table, remark, say
from promus_core import Config, ConfigError, Decision, Runtime
from promus_core.approvals import Approvals
from promus_core.desk import ApprovalDesk, PendingApproval
from promus_core.principals import parse_principal

_SHORTEST_ID = 4


@click.group(invoke_without_command=True)
@json_option
@never_asks
@click.pass_context
def approvals(ctx: click.Context, as_json: bool) -> None:
    """List and answer the calls that wait for you. At a terminal, it puts each to you in turn."""
    if ctx.invoked_subcommand is not None:
        return
    if as_json or not is_interactive():
        ctx.invoke(list_, as_json=as_json)
    else:
        asyncio.run(_answer_each())


@approvals.command("list")
@json_option
@never_asks
@run_async
async def list_(as_json: bool) -> None:
    """Show each call that waits."""
    async with _open_agent() as agent:
        waiting = agent.require(ApprovalDesk).pending()
    if as_json:
        print_json({"approvals": [pending.as_plain() for pending in waiting]})
        return
    for pending in waiting:
        say(f"{pending.id}, until {local_time(pending.expires)}\n{explain(pending.request)}\n")
    say("Answer with `promus approvals approve ID` or `deny ID`." if waiting else "Nothing waits.")


@approvals.command()
@click.argument("request_id", metavar="ID")
@click.option("--session", is_flag=True, help="Also allow its like for the rest of the session.")
@click.option("--always", is_flag=True, help="Also allow its like from now on.")
@json_option
@never_asks
@run_async
async def approve(request_id: str, session: bool, always: bool, as_json: bool) -> None:
    """Allow one call. The start of its ID is enough."""
    await _settle(
        request_id, Decision.ALWAYS if always else Decision.SESSION if session else True, as_json
    )


@approvals.command()
@click.argument("request_id", metavar="ID")
@json_option
@never_asks
@run_async
async def deny(request_id: str, as_json: bool) -> None:
    """Refuse one call."""
    await _settle(request_id, Decision.DENY, as_json)


@approvals.command()
@click.option("--revoke", type=click.IntRange(1), metavar="N", help="Drop the one numbered N.")
@json_option
@never_asks
@run_async
async def standing(revoke: int | None, as_json: bool) -> None:
    """Show the "session" and "always" answers that still hold, or drop one."""
    async with _open_agent() as agent:
        kept = agent.require(Approvals)
        if revoke is not None:
            if revoke > len(kept.standing()):
                raise ConfigError(f"No standing approval has the number {revoke}. List them first.")
            one = kept.standing()[revoke - 1]
            kept.revoke(parse_principal(one.principal), session=one.session or "", rule=one.rule)
        rules = kept.standing()
    if as_json:
        print_json({"standing": rules})
    elif rules:
        print_table(
            (
                number,
                one.principal,
                f"session {one.session}" if one.session else "always",
                one.summary,
            )
            for number, one in enumerate(rules, 1)
        )
    else:
        say("No approval stands.")


async def _settle(typed: str, answer: bool | Decision, as_json: bool) -> None:
    typed = typed.strip().lower()
    async with _open_agent() as agent:
        desk = agent.require(ApprovalDesk)
        found = [pending for pending in desk.pending() if pending.id.startswith(typed)]
        if len(typed) < _SHORTEST_ID or len(found) > 1:
            raise ConfigError(f"{typed!r} could name several calls. Give more of the ID.")
        if not (found and desk.settle(found[0].id, answer)):
            ended = desk.outcome(found[0].id if found else typed)
            cause = (
                f"That call has ended: {ended}" if ended else f"No call {typed!r:.40} is waiting"
            )
            raise ConfigError(f"{cause}. `promus approvals` lists those that wait.")
        outcome = desk.outcome(found[0].id)
    if as_json:
        print_json({"id": found[0].id, "outcome": outcome})
    else:
        say(f"{found[0].request.tool}: {outcome}.")


async def _put_to_the_terminal(desk: ApprovalDesk, pending: PendingApproval) -> None:
    answer = await unless_ended(pending.request, lambda: pending in desk.pending())
    if answer is None or not desk.settle(pending.id, answer):
        remark(f"\n[{pending.id}: {desk.outcome(pending.id) or 'not answered'}]")


async def _answer_each() -> None:
    async with _open_agent() as agent:
        desk = agent.require(ApprovalDesk)
        for pending in desk.pending():
            await _put_to_the_terminal(desk, pending)
        say("More calls wait for you." if desk.pending() else "Nothing waits.")


def _open_agent() -> Runtime:
    return Runtime(Config.load(), plugins=(), auto_sync=False)
