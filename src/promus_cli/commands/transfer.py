import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.paying import as_facts, describe, spending_agent
from promus_cli.terminal import print_json, say


@click.command()
@click.option("--to", required=True, help="An address, or an agent's reference.")
@click.option("--amount", required=True, help="In whole units, such as 0.5.")
@click.option("--token", help="An ERC-20's address.  [default: ETH]")
@click.option("--key", help="Names this payment, so that a script can repeat it and pay once.")
@yes_option
@json_option
@run_async
async def transfer(
    to: str, amount: str, token: str | None, key: str | None, yes: bool, as_json: bool
) -> None:
    """Send ETH or tokens from the agent's wallet. It uses up no allowance."""
    async with spending_agent(yes=yes) as agent:
        intent = f"transfer:{key}" if key else None
        sent = await agent.wallet.pay(to, amount, token, intent=intent, confirm=True)
    if as_json:
        print_json(as_facts(sent))
    else:
        say(describe(sent))
