import os

import click

from promus_cli.options import json_option, never_asks
from promus_cli.terminal import print_json, print_table, remark, say
from promus_core.agents import describe_agents, use_agent


@click.group()
def agents() -> None:
    """List the agents on this host, or choose the one that commands act on."""


@agents.command("list")
@json_option
@never_asks
def list_(as_json: bool) -> None:
    """List the agents. A star marks the one in use."""
    found = describe_agents()
    if as_json:
        print_json({"agents": found})
    elif found:
        print_table(
            (
                "*" * each.in_use,
                each.name,
                each.network or "-",
                each.problem or each.ref or "no token",
            )
            for each in found
        )
    else:
        say("There is no agent here. Run `promus init` or `promus restore REF`.")


@agents.command()
@click.argument("name")
@json_option
@never_asks
def use(name: str, as_json: bool) -> None:
    """Make NAME the agent that commands act on whenever PROMUS_AGENT is unset."""
    config = use_agent(name)
    if as_json:
        print_json({"name": config.name})
    else:
        say(f"{config.name} is now the agent in use.")
    if (set_to := os.environ.get("PROMUS_AGENT")) and set_to != config.name:
        remark(f"PROMUS_AGENT names {set_to}, and wins until you unset it.")
