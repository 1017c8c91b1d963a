import os
import tempfile
from pathlib import Path

import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.scenes import SCENES, Stage
from promus_cli.terminal import print_json
from promus_core.home import promus_home
from promus_core.models import Keyring

_API_KEY = "ANTHROPIC_API_KEY"


@click.command()
@click.option("--scripted", is_flag=True, help="Use the scripted brain even if a key is set.")
@json_option
@never_asks
@run_async
async def demo(scripted: bool, as_json: bool) -> None:
    """Show an agent surviving its host. It runs in a temporary folder, on a devnet of its own."""
    if not (scripted or os.environ.get(_API_KEY)):
        os.environ[_API_KEY] = Keyring(promus_home()).get(_API_KEY) or ""
    live = not scripted and bool(os.environ[_API_KEY])
    # None of the operator's own networks, stores or keys may take part.
    for name in [name for name in os.environ if name.startswith("PROMUS_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="promus-demo-") as folder:
        os.environ.update(PROMUS_HOME=f"{folder}/home", PROMUS_DEVNET=f"{folder}/devnet")
        stage = Stage(Path(folder), live, on_stderr=as_json)
        brain = "Claude" if live else "a scripted brain; set ANTHROPIC_API_KEY to use Claude"
        click.echo(f"The thinking is done by {brain}. All else is real.", err=as_json)
        for play in SCENES:
            await play(stage)
    if as_json:
        print_json({"brain": "claude" if live else "scripted", **stage.facts})
