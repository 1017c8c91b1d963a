import asyncio

import click

from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import confirm, local_time, print_json, say
from promus_core import Config, ConfigError, Devnet
from promus_core.amounts import parse_amount
from promus_core.chain import DEVNET, format_ether, parse_address
from promus_core.devnet import serve as serve_devnet
from promus_core.home import devnet_folder, promus_home


@click.group()
def devnet() -> None:
    """Serve, fund, advance or reset the embedded chain."""


@devnet.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8545, show_default=True)
@json_option
@never_asks
@run_async
async def serve(port: int, as_json: bool) -> None:
    """Answer JSON-RPC on loopback until stopped, for wallets and tools such as cast."""
    async with _open() as chain, serve_devnet(chain, port=port) as url:
        if as_json:
            print_json({"url": url, "chain_id": DEVNET.chain_id})
        else:
            say(f"The devnet (chain {DEVNET.chain_id}) is at {url}. Ctrl-C stops it.")
        await asyncio.Event().wait()


@devnet.command()
@click.argument("address", required=False)
@click.option("--amount", default="10", show_default=True, help="In ETH.")
@json_option
@never_asks
@run_async
async def fund(address: str | None, amount: str, as_json: bool) -> None:
    """Give play money to ADDRESS, or to the agent."""
    address, wei = parse_address(address or _agent_address()), parse_amount(amount)
    async with _open() as chain:
        await chain.fund(address, wei)
    if as_json:
        print_json({"address": address, "amount_wei": wei})
    else:
        say(f"Gave {format_ether(wei)} to {address}.")


@devnet.command()
@click.argument("seconds", type=click.IntRange(0))
@json_option
@never_asks
@run_async
async def advance(seconds: int, as_json: bool) -> None:
    """Move the chain's clock forward, for good."""
    async with _open() as chain:
        now = await chain.advance(seconds)
    if as_json:
        print_json({"timestamp": now})
    else:
        say(f"On the devnet it is now {local_time(now)}.")


@devnet.command()
@yes_option
@json_option
@run_async
async def reset(yes: bool, as_json: bool) -> None:
    """Erase the chain and its blocks. Its agents keep their files, and lose their tokens."""
    async with _open() as chain:
        confirm(f"Erase every token and block in {chain.folder.root}?", yes=yes)
        await chain.reset()
    if as_json:
        print_json({"erased": chain.folder.root})
    else:
        say("The devnet is empty.")


def _open() -> Devnet:
    return Devnet(devnet_folder(promus_home()))


def _agent_address() -> str:
    if (identity := Config.load().identity) is None:
        raise ConfigError("The agent has no wallet. Give an ADDRESS.")
    return identity.agent
