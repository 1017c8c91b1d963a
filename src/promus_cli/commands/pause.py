import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, say
from promus_core import Config, Runtime


@click.command()
@json_option
@never_asks
@run_async
async def pause(as_json: bool) -> None:
    """Stop all spending and unattended turns on this host, at once. Syncs and deadlines go on."""
    async with Runtime(Config.load(), plugins=(), auto_sync=False) as agent:
        agent.pause()
    if as_json:
        print_json({"paused": True})
    else:
        say("Paused: nothing is spent and no unattended turn runs until `promus resume`.")
