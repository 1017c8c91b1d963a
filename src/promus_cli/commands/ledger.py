from datetime import UTC, datetime
from typing import Literal

import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import dollars, local_time, print_json, print_table, remark, say
from promus_core import Config, PromusError, Runtime
from promus_core.amounts import format_amount
from promus_core.ledger import Ledger, Line, Total, to_csv, totals


@click.command()
@click.option("--days", type=click.IntRange(1), help="Only this many days, today included.")
@click.option("--session", help="Only this session.")
@click.option("--principal", help='Only this one, such as "operator" or "guest:alice".')
@click.option("--plugin", help="Only this plugin.")
@click.option("--by", type=click.Choice(["session", "principal", "plugin"]), help="Show totals.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every line as CSV.")
@json_option
@never_asks
@run_async
async def ledger(
    days: int | None,
    by: Literal["session", "principal", "plugin"] | None,
    as_csv: bool,
    as_json: bool,
    **only: str | None,
) -> None:
    """List every payment, fee and model cost."""
    if as_csv and (as_json or by):
        raise click.UsageError("--csv prints every line. Leave out --json and --by.")
    async with Runtime(Config.load(), plugins=(), auto_sync=False) as agent:
        lines = agent.require(Ledger).lines(days=days, **only)
        if any(line.status == "pending" for line in lines):
            try:
                await agent.wallet.refresh()
            except PromusError as error:
                remark(f"What is pending could not be looked up. {error}")
            lines = agent.require(Ledger).lines(days=days, **only)
    if as_csv:
        say(to_csv(lines), end="")
    elif as_json:
        print_json({"totals": totals(lines, by)} if by else {"entries": lines})
    elif not lines:
        say("Nothing has been spent.")
    elif by:
        print_table([(by.title(), "Paid", "Fees", "Models"), *map(_total, totals(lines, by))])
    else:
        heading = ("Time", "Principal", "Session", "Plugin", "Status", "Cost", "What")
        print_table([heading, *map(_line, lines)])
    if not (as_csv or as_json) and any(map(_is_of_a_job, lines)):
        remark("`promus market ledger` shows each job's revenue, gas and model cost.")


def _is_of_a_job(line: Line) -> bool:
    return line.kind == "escrow" or line.summary.startswith("PromusMarket.")


def _line(line: Line) -> tuple[str, ...]:
    whose = (line.principal, line.session or "-", line.plugin or "-")
    if line.kind == "model":
        what = f"{line.summary}, {line.tokens:,} tokens"
        return (f"{_utc_day(line.at)} (UTC)", *whose, "-", dollars(line.usd), what)
    what = f"{line.summary} {line.tx or ''}"
    return (local_time(line.at), *whose, line.status or "-", _ether(line.fee_wei), what)


def _total(total: Total) -> tuple[str, ...]:
    paid = ", ".join(f"{amount} {asset}" for asset, amount in total.paid.items())
    return (total.name or "-", paid or "-", _ether(total.fee_wei), dollars(total.usd))


def _utc_day(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d}"


def _ether(wei: int) -> str:
    return f"{format_amount(wei)} ETH"
