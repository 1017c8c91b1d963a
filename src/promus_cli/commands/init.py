import asyncio
import os
from contextlib import AsyncExitStack
from functools import partial

import click

from promus_cli.environment import env_file, is_stored, store_secret
from promus_cli.keeping import with_recovery_if_needed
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
from promus_core import Config, create_agent, list_agents, wallet
from promus_core.chain import AGENT_NFT, DEVNET, Chain, find_network, format_ether, known_networks
from promus_core.config import Settings, structure
from promus_core.devnet import open_chain
from promus_core.home import promus_home
from promus_core.identity import mint_fee
from promus_core.models import Keyring, missing_key

_API_KEY = "ANTHROPIC_API_KEY"
_NO_NETWORK = "none"


@click.command()
@click.option("--name", help='What to call the agent.  [default: "promus"]')
@click.option("--network", help="Where to mint it.  [default: devnet]")
@custom_network_options
@click.option("--no-identity", is_flag=True, help="No token: the agent lives on this host alone.")
@click.option("--resume", is_flag=True, help="Finish an init that was cut short.")
@click.option(
    "--deploy/--no-deploy",
    default=True,
    help="Offer to deploy the contracts that the network lacks.  [default: deploy]",
)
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
    deploy: bool,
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
    _offer_to_store_key(store_api_key, wizard)
    create = partial(
        create_agent,
        name,
        network=network,
        identity=not no_identity,
        settings=settings,
        resume=resume,
        progress=show_progress,
    )

    async def run() -> tuple[Config, str | None]:
        async with AsyncExitStack() as exits:
            operator = None
            is_new = not (resume or no_identity or _is_taken(name))
            if is_new and network and not find_network(known, network).faucet:
                blank = Config(networks=known.networks)
                chain = await exits.enter_async_context(open_chain(blank, network))
                if wizard:
                    _choose_wallet()
                operator = await exits.enter_async_context(wallet.open_operator(blank, chain))
                await _agree_on_costs(chain, operator, deploy, yes)
            return await with_recovery_if_needed(
                lambda code: create(operator=operator, recovery_code=code), yes=yes
            )

    config, recovery_code = asyncio.run(run())
    if as_json:
        print_json({**agent_facts(config), "recovery_code": recovery_code})
    else:
        report_agent(config, as_json)
        _say_what_next(config, recovery_code is not None)


def agent_facts(config: Config) -> dict[str, object]:
    identity = config.identity
    return {
        "name": config.name,
        "ref": identity and identity.ref,
        "agent": identity and identity.agent,
        "operator": identity and identity.operator,
        "network": config.network,
        "explorer": identity and find_network(config).address_url(identity.agent),
        "folder": config.folder.root,
        "restore": identity and f"promus restore {identity.ref}",
    }


def report_agent(config: Config, as_json: bool) -> None:
    facts = agent_facts(config)
    if as_json:
        print_json(facts)
    else:
        del facts["restore"]
        print_table((label.capitalize(), value) for label, value in facts.items() if value)


def _is_taken(name: str | None) -> bool:
    return (name or os.environ.get("PROMUS_AGENT") or "promus") in list_agents()


def _choose_wallet() -> None:
    if any(os.environ.get(f"PROMUS_OPERATOR_{kind}") for kind in ("KEY", "KEYSTORE", "WALLET")):
        return
    question = "The operator's keystore file (Enter uses a browser wallet)"
    file = click.Path(exists=True, dir_okay=False, resolve_path=True)

    def as_setting(typed: str) -> tuple[str, str]:
        if typed.strip():
            return "PROMUS_OPERATOR_KEYSTORE", str(file(os.path.expanduser(typed.strip())))
        return "PROMUS_OPERATOR_WALLET", "browser"

    variable, value = click.prompt(
        question, "", show_default=False, value_proc=as_setting, err=True
    )
    store_secret(variable, value)
    os.environ[variable] = value
    remark(f"Later commands will use it too: {variable} is in {env_file()}.")


async def _agree_on_costs(
    chain: Chain, operator: wallet.OperatorWallet, deploy: bool, yes: bool
) -> None:
    """Say all that will be spent before anything is, then deploy what is missing."""
    network = chain.network
    if not deploy:
        await chain.require(AGENT_NFT)
    plan = await wallet.plan_deploy(chain, operator) if deploy else None
    fee, balance = await mint_fee(chain, operator), await chain.balance(operator.address)
    if network.mainnet:
        remark(f"{network.name} uses real money, and Promus's contracts are unaudited.")
    remark(f"The operator is {operator.address}, with {format_ether(balance)}.")
    remark(
        f"Minting costs about {format_ether(fee)}, "
        f"and sends the agent {format_ether(network.gas_money)} for its gas."
    )
    if not (plan and plan.missing):
        confirm(f"Mint on {network.name}?", yes=yes)
        return
    names = ", ".join(contract.name for contract in plan.missing)
    remark(f"{network.name} lacks {names}. Deploying costs about {format_ether(plan.likely_cost)}.")
    if balance < (total := plan.likely_cost + fee + network.gas_money):
        raise click.ClickException(
            f"{operator.address} needs about {format_ether(total)} in all. Send ETH to it."
        )
    confirm(f"Deploy and mint on {network.name}?", yes=yes)
    for name, receipt in (await wallet.deploy(chain, operator)).items():
        remark(f"Deployed {name}: {network.transaction_url(receipt.hash) or receipt.hash}")


def _offer_to_store_key(wanted: bool | None, wizard: bool) -> None:
    key = os.environ.get(_API_KEY, "").strip()
    is_kept = is_stored(_API_KEY) or _API_KEY in Keyring(promus_home()).names()
    if wanted is None and wizard and not is_kept:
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


def _say_what_next(config: Config, needs_code: bool) -> None:
    if config.identity and needs_code:
        say("\nKeep this command. With the recovery code, it brings the agent back:\n")
        say(f"  promus restore {config.identity.ref} --recovery-code CODE\n")
    elif config.identity:
        say("\nKeep this command. With the operator's wallet, it brings the agent back:\n")
        say(f"  promus restore {config.identity.ref}\n")
    if config.network in (None, DEVNET.name):
        remark("The only copy of this agent is on this machine.")
    if (caller := click.get_current_context().parent) and caller.command.name == "chat":
        return  # a first run, which goes on to the model
    if variable := missing_key(config):
        remark(f"Before you talk to it, set {variable} or run `promus keys set`.")
    chosen = f"PROMUS_AGENT={config.name} " if len(list_agents()) > 1 else ""
    say(f'Next: {chosen}promus ask "Hello"')
