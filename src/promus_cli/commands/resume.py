import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, say
from promus_core import Config, Runtime


@click.command()
@json_option
@never_asks
@run_async
async def resume(as_json: bool) -> None:
    """End a pause: allowances and unattended turns work again."""
    async with Runtime(Config.load(), plugins=(), auto_sync=False) as agent:
        agent.resume()
    if as_json:
        print_json({"paused": False})
    else:
        say("Resumed.")
