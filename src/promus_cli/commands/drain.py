import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.paying import as_facts, describe, spending_agent
from promus_cli.terminal import print_json, say
from promus_core.chain import format_ether


@click.command()
@click.option("--to", help="An address, or an agent's reference.  [default: the operator]")
@click.option("--token", "tokens", multiple=True, help="A further ERC-20 to send. Repeatable.")
@click.option("--skip-known-tokens", is_flag=True, help="Leave those of the ledger and allowances.")
@yes_option
@json_option
@run_async
async def drain(
    to: str | None, tokens: tuple[str, ...], skip_known_tokens: bool, yes: bool, as_json: bool
) -> None:
    """Empty the agent's wallet: the tokens that it knows of, then ETH. It works during a pause."""
    async with spending_agent(yes=yes) as agent:
        known = () if skip_known_tokens else agent.wallet.known_tokens()
        transfers = await agent.wallet.drain(to, [*known, *tokens])
        left = await agent.wallet.balance()
    if as_json:
        tx = transfers[-1].receipt.hash if transfers else None
        print_json({"tx": tx, "transfers": list(map(as_facts, transfers)), "balance_wei": left})
        return
    for sent in transfers:
        say(describe(sent))
    say(f"Only dust is left: {format_ether(left)}. The agent cannot sync until `promus topup`.")
