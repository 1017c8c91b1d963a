import importlib.util
import pkgutil
from collections.abc import Sequence

import click

from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import confirm, print_json, print_table, remark
from promus_core import Config, list_agents, wallet
from promus_core.chain import Chain, Contract, format_ether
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
        await _confirm_missing(chain, operator, chain.contracts.own, yes=yes)
        receipts = await wallet.deploy(chain, operator)
        # The hook's constructor calls the router, so it can be priced only now.
        further = _of_the_plugin(chain, operator.address)
        await _confirm_missing(chain, operator, further, yes=yes)
        receipts |= await wallet.deploy(chain, operator, further)
    contracts = [*chain.contracts.own, *further]
    record = wallet.record_deployment(config.home, chain, contracts, receipts)
    sent = {name: receipt.hash for name, receipt in receipts.items()}
    rows = [
        {
            "name": c.name,
            "address": c.address,
            "tx": sent.get(c.name),
            "url": chain.network.address_url(c.address),
        }
        for c in contracts
    ]
    if as_json:
        print_json({"network": chain.network.name, "contracts": rows, "record": record})
    else:
        print_table(
            (row["name"], row["url"] or row["address"], row["tx"] or "already there")
            for row in rows
        )
        remark(f"The addresses are in {record}.")


async def _confirm_missing(
    chain: Chain, operator: wallet.OperatorWallet, contracts: Sequence[Contract], *, yes: bool
) -> None:
    plan = await wallet.plan_deploy(chain, operator, contracts)
    if plan.missing:
        likely, most = format_ether(plan.likely_cost), format_ether(plan.highest_cost)
        remark(f"Deploy {', '.join(c.name for c in plan.missing)} from {operator.address}")
        remark(f"  Network: {chain.network.label}\n  Fee: about {likely}, at most {most}")
        if chain.network.mainnet:
            remark("These contracts are unaudited. Trust them only with what you can lose.")
        confirm("Deploy?", yes=yes)


def _of_the_plugin(chain: Chain, operator: str) -> list[Contract]:
    if importlib.util.find_spec("promus_plugin_onchain") is None:
        return []
    find = pkgutil.resolve_name("promus_plugin_onchain.pulse.deployment:pulse_contracts")
    return list(find(chain, operator))
