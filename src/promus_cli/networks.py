"""Options that choose a network, for commands that run before there is a config."""

from typing import Any

import click

from promus_cli.options import F


def custom_network_options(command: F) -> F:
    chain_id = click.option(
        "--chain-id", type=click.IntRange(1), help="With --network, defines any other EVM chain."
    )
    rpc_url = click.option(
        "--rpc-url", help="Its endpoint, for config.toml. If it holds a key, use PROMUS_RPC_URL."
    )
    return chain_id(rpc_url(command))


def network_settings(name: str | None, chain_id: int | None, rpc_url: str | None) -> dict[str, Any]:
    """The `[networks.NAME]` table that the options describe, if they describe one."""
    table = {key: value for key, value in (("chain_id", chain_id), ("rpc_url", rpc_url)) if value}
    if not table:
        return {}
    if not name:
        raise click.UsageError(
            "--chain-id and --rpc-url describe a network: name it with --network."
        )
    return {"networks": {name.lower(): table}}
