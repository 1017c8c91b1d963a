from decimal import Decimal

import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import confirm, print_json, print_table, say
from promus_core import Config, Runtime, wallet
from promus_core.amounts import format_amount, read_amount
from promus_core.chain import format_ether
from promus_core.config import Allowance


@click.command()
@click.argument("payee", required=False)
@click.option("--to", help="The same as PAYEE.")
@click.option("--asset", "--token", default="ETH", show_default=True, help="Or a token's address.")
@click.option("--per-day", help="In whole units. Days begin at midnight UTC.")
@click.option("--per-week", help="Weeks begin on Monday.")
@click.option("--per-month", help="By the calendar.")
@click.option("--remove", is_flag=True, help="Remove the allowance for this payee and asset.")
@click.option("--reopen", is_flag=True, help="Reopen allowances that a takeover closed.")
@yes_option
@json_option
@run_async
async def allow(
    payee: str | None,
    to: str | None,
    asset: str,
    remove: bool,
    reopen: bool,
    yes: bool,
    as_json: bool,
    **limits: str | None,
) -> None:
    """Show or change what the agent may pay unasked.

    PAYEE is an address, an agent's REF, or "*" for anyone. An ENS name stands for the address that
    it has now. A change takes effect at once.
    """
    given = {name: read_amount(text) for name, text in limits.items() if text is not None}
    if (payee and to) or bool(to := payee or to) != bool(given or remove) or (given and remove):
        raise click.UsageError("Give one payee, and either a limit such as --per-day or --remove.")
    config = Config.load()
    to = to and await wallet.bind_payee(config, to)
    if to and remove:
        config = wallet.disallow(config, to, asset)
    elif to:
        wanted = Allowance(to=to, asset=asset.strip(), tenure=None, **given)
        whom = "anyone" if to == "*" else to
        confirm(f"Let the model pay {whom} up to {_limits(wanted.limits, asset)}?", yes=yes)
        config = await wallet.allow(config, wanted)
    if reopen:
        confirm("Another host may have spent this period's allowances. Reopen them?", yes=yes)
        wallet.forget_unknown_spending(config)
    async with Runtime(config, plugins=(), auto_sync=False) as agent:
        _show(await agent.wallet.limits(), as_json)


def _show(limits: wallet.SpendingLimits, as_json: bool) -> None:
    if as_json:
        rows = [
            {"to": each.allowance.to, "asset": each.asset.key}
            | {f"per_{period}": f"{limit:f}" for period, limit in each.allowance.limits.items()}
            | {"left": format_amount(each.left, each.asset.decimals), "period": each.period}
            for each in limits.allowances
        ]
        gas = {"gas_per_day_wei": limits.gas_per_day, "gas_spent_wei": limits.gas_spent}
        print_json({"allowances": rows, **gas})
        return
    print_table(
        (
            each.allowance.to,
            _limits(each.allowance.limits, each.asset.symbol),
            str(each),
        )
        for each in limits.allowances
    )
    if not limits.allowances:
        say("There are no allowances, so every payment needs your approval.")
    say(f"Gas today: {format_ether(limits.gas_spent)} of {format_ether(limits.gas_per_day)}.")


def _limits(limits: dict[str, Decimal], unit: str) -> str:
    return " and ".join(f"{limit:f} {unit} a {period}" for period, limit in limits.items())
