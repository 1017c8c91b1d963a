import asyncio

import click

from promus_cli.commands.init import report_agent
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, never_asks
from promus_cli.terminal import say, show_progress
from promus_core import restore_agent


@click.command()
@click.argument("ref")
@click.option("--name", help="What to call the agent on this host.")
@click.option("--from", "source_url", metavar="URL", help="An IPFS gateway to read from first.")
@click.option("--discard-local", is_flag=True, help="Drop this host's unsynced changes.")
@click.option("--network", help="A name for the chain, if it is not a built-in one.")
@custom_network_options
@json_option
@never_asks
def restore(
    ref: str,
    name: str | None,
    source_url: str | None,
    discard_local: bool,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    as_json: bool,
) -> None:
    """Bring an agent to this machine, with its operator's wallet.

    REF is eip155:<chain>:<contract>/<token> or <network>:<token>.
    """
    config = asyncio.run(
        restore_agent(
            ref,
            name=name,
            source_url=source_url,
            discard_local=discard_local,
            settings=network_settings(network, chain_id, rpc_url),
            progress=show_progress,
        )
    )
    report_agent(config, as_json)
    if not as_json:
        say("\nThe agent and its memory are restored.")
