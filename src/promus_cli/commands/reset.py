import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import confirm, print_json, remark, say
from promus_core.hosts import Removal, reset_agent


@click.command()
@click.argument("name", required=False)
@click.option(
    "--force",
    "--discard-local",
    is_flag=True,
    help="Go on even if memory, keys or money would be lost for good.",
)
@json_option
@yes_option
@run_async
async def reset(name: str | None, force: bool, as_json: bool, yes: bool) -> None:
    """Remove an agent from this host: NAME, or else the one in use.

    Its token and blocks stay, as do the devnet, model files and every other agent.
    """

    async def ask(removal: Removal) -> None:
        for line in (*removal.losses, *removal.cautions):
            remark(line)
        confirm(f"Delete {removal.folder}?", yes=yes)

    removal = await reset_agent(name, force=force, confirm=ask)
    if as_json:
        print_json(removal)
        return
    say(f"{removal.name} is removed from this host.")
    if removal.ref:
        say(f"What was synced comes back with: promus restore {removal.ref}")
