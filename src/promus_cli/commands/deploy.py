import click

from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import confirm, print_json, print_table, remark
from promus_core import Config, list_agents, wallet
from promus_core.chain import format_ether
from promus_core.config import Settings, structure
from promus_core.devnet import open_chain


@click.command()
@click.option("--network", help="Where to deploy.  [default: the agent's]")
@custom_network_options
@yes_option
@json_option
@run_async
async def deploy(
    network: str | None, chain_id: int | None, rpc_url: str | None, yes: bool, as_json: bool
) -> None:
    """Put the missing contracts at their fixed addresses. It is safe to repeat."""
    config = Config.load() if list_agents() else Config()
    given = structure(network_settings(network, chain_id, rpc_url), Settings, "--network")
    config = config.replace(networks=config.networks | given.networks)
    async with (
        open_chain(config, network) as chain,
        wallet.open_operator(config, chain) as operator,
    ):
        plan = await wallet.plan_deploy(chain, operator)
        if plan.missing:
            likely, most = format_ether(plan.likely_cost), format_ether(plan.highest_cost)
            remark(f"Deploy {', '.join(c.name for c in plan.missing)} from {operator.address}")
            remark(f"  Network: {chain.network.label}\n  Fee: about {likely}, at most {most}")
            if chain.network.mainnet:
                remark("These contracts are unaudited. Trust them only with what you can lose.")
            confirm("Deploy?", yes=yes)
        receipts = await wallet.deploy(chain, operator)
    sent = {name: receipt.hash for name, receipt in receipts.items()}
    rows = [
        {
            "name": c.name,
            "address": c.address,
            "tx": sent.get(c.name),
            "url": chain.network.address_url(c.address),
        }
        for c in chain.contracts.own
    ]
    if as_json:
        print_json({"network": chain.network.name, "contracts": rows})
    else:
        print_table(
            (row["name"], row["url"] or row["address"], row["tx"] or "already there")
            for row in rows
        )
