import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import confirm, print_json, remark, say
from promus_core import Chain, Config, Runtime, wallet
from promus_core.chain import format_ether


@click.command()
@click.option("--amount", help="In ETH.  [default: what a new agent gets]")
@yes_option
@json_option
@run_async
async def topup(amount: str | None, yes: bool, as_json: bool) -> None:
    """Send ETH from the operator's wallet to the agent's."""
    config = Config.load()
    async with Runtime(config, plugins=(), auto_sync=False) as agent:
        chain = agent.require(Chain)
        async with wallet.open_operator(config, chain) as operator:
            plan = await wallet.plan_top_up(config, chain, operator, amount)
            remark(
                f"Pay {format_ether(plan.amount)} from {operator.address} to the agent at {plan.to}"
                f"\n  Network: {chain.network.label}\n  Fee: about {format_ether(plan.likely_fee)}"
            )
            confirm("Send it?", yes=yes)
            receipt = await wallet.top_up(config, chain, operator, amount)
        balance = await agent.wallet.check_balance()
    url = chain.network.transaction_url(receipt.hash)
    if as_json:
        sent = {"tx": receipt.hash, "url": url, "amount_wei": plan.amount, "fee_wei": receipt.fee}
        print_json(sent | {"balance_wei": balance})
    else:
        say(f"The agent now holds {format_ether(balance)}: {url or receipt.hash}")
