import time
from typing import Any

import click

from promus_cli.options import json_option, never_asks
from promus_cli.terminal import local_time, print_json, say
from promus_core import Config
from promus_core.activity import ActivityReader

_POLL_SECONDS = 0.25


@click.command()
@click.option("--tail", "-n", type=click.IntRange(0), default=50, show_default=True, metavar="N")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new entries.")
@json_option
@never_asks
def logs(tail: int, follow: bool, as_json: bool) -> None:
    """Show the last N entries of the activity log, from all of the agent's hosts.

    With --follow and --json, each entry is a line of its own.
    """
    reader = ActivityReader(Config.load().folder.activity)
    new_entries = reader.follow()
    entries = reader.tail(tail)
    if as_json and not follow:
        print_json({"entries": entries})
        return
    while True:
        for entry in entries:
            if as_json:
                print_json(entry)
            else:
                say(_line(entry))
        if not follow:
            return
        time.sleep(_POLL_SECONDS)
        entries = new_entries()


def _line(entry: dict[str, Any]) -> str:
    details = (f"{k}={v!r}" for k, v in entry.items() if k not in ("at", "event", "host"))
    return f"{local_time(entry['at'])}  {entry['host'][:6]}  {entry['event']:9} {' '.join(details)}"
