"""For the commands that publish the agent's card."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click
import msgspec

from promus_cli.paying import spending_agent
from promus_cli.terminal import remark
from promus_core import Config, Runtime, list_agents
from promus_plugin_onchain.listing import Draft, Listing


@asynccontextmanager
async def onchain_agent(*, yes: bool) -> AsyncIterator[Runtime]:
    async with spending_agent(yes=yes) as agent:
        if "onchain" not in agent.config.plugins:
            raise click.ClickException(
                "This command needs the onchain plugin. Run `promus plugins enable onchain`."
            )
        yield agent


@asynccontextmanager
async def own_listing(*, yes: bool) -> AsyncIterator[Listing]:
    async with onchain_agent(yes=yes) as agent, Listing(agent) as listing:
        yield listing


def config_to_look_with(network: str | None) -> Config:
    """Looking needs no agent."""
    config = Config.load() if list_agents() else Config()
    return config.replace(network=network) if network else config


def show_draft(draft: Draft) -> None:
    remark(msgspec.json.format(draft.content).decode())
    where = "on IPFS" if draft.profile.store == "ipfs" else "on chain"
    remark(f"This file will be public for good, {where}.")
    if draft.listing is None:
        remark("The listing's id will be added under registrations.")
