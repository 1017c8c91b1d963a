import attrs
import click

from promus_cli.checkpoint_review import Reviewer, describe_host, review_options
from promus_cli.options import json_option, run_async, yes_option
from promus_cli.terminal import print_json, say
from promus_core import Config
from promus_core.hosts import take_over


@click.command()
@review_options
@json_option
@yes_option
@run_async
async def takeover(checkpoint: bool | None, trust: bool | None, as_json: bool, yes: bool) -> None:
    """Make this host the active one: the only one that listens and spends allowances.

    It carries on from the newest checkpoint of the host that is active now, and shows it first.
    """
    reviewer = Reviewer(checkpoint, trust, None, yes)
    result = await take_over(Config.load(), consent=reviewer)
    if as_json:
        print_json({**attrs.asdict(result.host), "tx": result.tx, "checkpoint": reviewer.review})
    else:
        say(describe_host(result.host))
