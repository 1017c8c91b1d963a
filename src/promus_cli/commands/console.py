import asyncio
import signal
import threading
import webbrowser

import click
import msgspec

from promus_cli.console import open_console
from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import remark, say


@click.command()
@click.option("--no-open", is_flag=True, help="Print the link, and start no browser.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@json_option
@never_asks
@run_async
async def console(no_open: bool, port: int, as_json: bool) -> None:
    """Open the operator's console in the browser. It is served to this machine alone."""
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with open_console(port=port) as url:
        say(msgspec.json.encode({"url": url}).decode() if as_json else url)
        remark("The link works once, in one browser. Ctrl-C stops the console.")
        if not no_open:  # a browser in a terminal does not return until it is closed
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        await stopped.wait()
