import click

from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import (
    confirm,
    is_interactive,
    print_json,
    remark,
    say,
    show_notice,
    show_progress,
)
from promus_core import Config, PromusError, Runtime, SyncResult
from promus_core.history import replicate_agent


@click.command()
@click.option("--discard-local", is_flag=True, help="Take the published memory, dropping changes.")
@json_option
@yes_option
@run_async
async def sync(discard_local: bool, as_json: bool, yes: bool) -> None:
    """Publish memory and the log in one transaction, and take in what other hosts published.

    Then it copies the blocks to any replicas, which is safe to interrupt.
    """
    async with Runtime(Config.load(), auto_sync=False, notify=show_notice) as agent:
        if discard_local and is_interactive():
            confirm("Drop this host's unsynced changes?", yes=yes)
        result = await agent.sync(discard_local=discard_local, progress=show_progress)
        if as_json:
            print_json(result)
        else:
            _show(result)
        try:
            await replicate_agent(agent.config, progress=show_progress)
        except PromusError as error:
            remark(f"The sync is done, but the replicas may be behind. {error}")


def _show(result: SyncResult) -> None:
    if result.pulled:
        say(f"Took in {result.pulled} published file(s).")
    if result.tx:
        what = f"{result.changed} changed file(s)" if result.changed else "the activity log"
        say(f"Published {what}: {result.bytes_uploaded:,} bytes, in {result.tx}.")
    elif not result.pulled:
        say("Nothing has changed.")
