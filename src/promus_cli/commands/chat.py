import os
import sys
from typing import Any

import click

from promus_cli.loading import load
from promus_cli.options import conversation_options, never_asks, session_option
from promus_cli.terminal import is_interactive
from promus_core import list_agents


@click.command()
@session_option
@click.option("--continue", "-c", "latest", is_flag=True, help="Continue the latest session.")
@conversation_options
@never_asks
@click.pass_context
def chat(ctx: click.Context, /, session: str | None, latest: bool, **options: Any) -> None:
    """Talk with the agent, through any gateway. /help lists the commands and keys.

    With piped input, each line is one message and only the answers are printed.
    """
    if options["gateway"] is not None and (options["no_gateway"] or latest):
        raise click.UsageError("--gateway goes with neither --no-gateway nor --continue.")
    if latest and session is not None:
        raise click.UsageError("Give --session or --continue, not both.")
    if is_interactive() and options["gateway"] is None and not list_agents():
        load("first_run").walk_through(ctx)
    if is_interactive() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
        full = load("chat")
        full.open_chat(full.Options(session=session, resume_latest=latest, **options))
    elif latest:
        raise click.UsageError("--continue needs a full terminal. Name the session with --session.")
    else:
        load("plain_chat").plain_chat(load("conversation").Conversation(**options), session)
