from datetime import datetime

import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.secret_input import read_passphrase
from promus_cli.terminal import print_json, remark, say, show_progress
from promus_core import Config
from promus_core.hosts import export_agent


@click.command()
@click.argument("path", required=False)
@click.option("--force", is_flag=True, help="Replace the file if there is one.")
@json_option
@never_asks
@run_async
async def export(path: str | None, force: bool, as_json: bool) -> None:
    """Write the whole agent, with its keys and sessions, to one encrypted archive.

    PATH defaults to <name>-<time>.promus. The passphrase is read from PROMUS_PASSPHRASE, a prompt
    or stdin.
    """
    config = Config.load()
    path = path or f"{config.name}-{datetime.now():%Y%m%d-%H%M%S}.promus"
    passphrase = read_passphrase(twice=True)
    done = await export_agent(config, path, passphrase, overwrite=force, progress=show_progress)
    if as_json:
        print_json(done)
        return
    say(f"Wrote {done.files:,} files to {done.path} ({done.bytes:,} bytes).")
    if done.skipped:
        remark(f"Left out {len(done.skipped)} link(s) or socket(s), such as {done.skipped[0]!r}.")
    remark("With its passphrase, this file gives anyone the agent's keys. Keep the two apart.")
