"""For the commands of the comms plugin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click

from promus_cli.paying import spending_agent
from promus_cli.terminal import printable, read_piped_text
from promus_plugin_comms import Comms


@asynccontextmanager
async def open_comms(*, yes: bool = False) -> AsyncIterator[Comms]:
    async with spending_agent(yes=yes) as agent:
        if "comms" not in agent.config.plugins:
            raise click.ClickException(
                "This command needs the comms plugin. Run `promus plugins enable comms`."
            )
        yield agent.require(Comms)


def text_or_input(text: str) -> str:
    return read_piped_text() if text == "-" else text


def quoted(text: str) -> str:
    """Another agent's words go behind a bar, so that they cannot pass for ours."""
    return "\n".join(f"  | {line}" for line in printable(text).splitlines())
