import asyncio
import os

import click

from promus_cli.environment import env_file, is_stored, store_secret
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, yes_option
from promus_cli.terminal import (
    confirm,
    is_interactive,
    print_json,
    print_table,
    remark,
    say,
    show_progress,
)
from promus_core import Config, create_agent, list_agents
from promus_core.chain import DEVNET, find_network, format_ether, known_networks
from promus_core.config import Settings, structure

_API_KEY = "ANTHROPIC_API_KEY"
_NO_NETWORK = "none"


@click.command()
@click.option("--name", help='What to call the agent.  [default: "promus"]')
@click.option("--network", help="Where to mint it.  [default: devnet]")
@custom_network_options
@click.option("--no-identity", is_flag=True, help="No token: the agent lives on this host alone.")
@click.option("--resume", is_flag=True, help="Finish an init that was cut short.")
@click.option(
    "--store-api-key/--no-store-api-key",
    default=None,
    help="Keep ANTHROPIC_API_KEY in the home's .env.  [default: ask, or else no]",
)
@yes_option
@json_option
def init(
    name: str | None,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    no_identity: bool,
    resume: bool,
    store_api_key: bool | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Create an agent: mint its token, seal its keys and publish its first memory.

    The devnet needs no key, gas or daemon. Other networks need an operator wallet and Kubo.
    """
    settings = network_settings(network, chain_id, rpc_url)
    known = structure(settings, Settings, "--network")
    wizard = is_interactive() and not (yes or resume)
    if wizard:
        name = name or click.prompt("Name", None if list_agents() else "promus", err=True)
        if not (network or no_identity):
            choices = click.Choice([*known_networks(known), _NO_NETWORK])
            network = click.prompt("Network", DEVNET.name, type=choices, err=True)
            network, no_identity = (None, True) if network == _NO_NETWORK else (network, False)
    if network and not (chosen := find_network(known, network)).faucet:
        gas_money = format_ether(chosen.gas_money)
        confirm(f"Mint on {chosen.name}, and send the agent {gas_money} for gas?", yes=yes)
    _offer_to_store_key(store_api_key, wizard)

    config = asyncio.run(
        create_agent(
            name,
            network=network,
            identity=not no_identity,
            settings=settings,
            resume=resume,
            progress=show_progress,
        )
    )
    report_agent(config, as_json)
    if not as_json:
        _say_what_next(config)


def report_agent(config: Config, as_json: bool) -> None:
    identity = config.identity
    facts = {
        "name": config.name,
        "ref": identity and identity.ref,
        "agent": identity and identity.agent,
        "operator": identity and identity.operator,
        "network": config.network,
        "folder": config.folder.root,
    }
    if as_json:
        print_json({**facts, "restore": identity and f"promus restore {identity.ref}"})
    else:
        print_table((label.capitalize(), value) for label, value in facts.items() if value)


def _offer_to_store_key(wanted: bool | None, wizard: bool) -> None:
    key = os.environ.get(_API_KEY, "").strip()
    if wanted is None and wizard and not is_stored(_API_KEY):
        if key:
            wanted = click.confirm(f"Store {_API_KEY} in {env_file()}?", err=True)
        else:
            question = f"Anthropic API key, to store in {env_file()} (Enter skips)"
            key = click.prompt(question, "", hide_input=True, show_default=False, err=True).strip()
            wanted = bool(key)
    if wanted and not key:
        raise click.UsageError(f"--store-api-key stores {_API_KEY}, which is not set.")
    if wanted:
        store_secret(_API_KEY, key)


def _say_what_next(config: Config) -> None:
    if config.identity:
        say("\nKeep this command. With the operator's wallet, it brings the agent back:\n")
        say(f"  promus restore {config.identity.ref}\n")
    if config.network in (None, DEVNET.name):
        remark("The only copy of this agent is on this machine.")
    if not (os.environ.get(_API_KEY) or is_stored(_API_KEY)):
        remark(f"Set {_API_KEY} before you talk to it.")
    chosen = f"PROMUS_AGENT={config.name} " if len(list_agents()) > 1 else ""
    say(f'Next: {chosen}promus ask "Hello"')
