"""Commands that the agent's enabled plugins add."""

import click

from promus_cli.catalog import COMMANDS
from promus_core import Config, list_agents
from promus_core.plugins import Plugins
from promus_core.shapes import suggestion


def find(name: str) -> click.Command:
    added: dict[str, click.Command] = Plugins(Config.load()).commands() if list_agents() else {}
    if name not in added:
        raise click.UsageError(f"No such command {name!r}. {suggestion(name, [*COMMANDS, *added])}")
    return added[name]
