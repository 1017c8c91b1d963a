import sys

import click

from promus_cli.conversation import (
    approvals_option,
    open_agent,
    session_option,
    show_turn,
    warn_if_truncated,
)
from promus_cli.options import json_option, never_asks
from promus_cli.terminal import print_json, read_piped_text, say
from promus_core.config import ApprovalMode


@click.command()
@click.argument("text", nargs=-1)
@session_option
@approvals_option
@json_option
@never_asks
def ask(
    text: tuple[str, ...], session: str | None, approvals: ApprovalMode | None, as_json: bool
) -> None:
    """Ask the agent one thing. Piped input is added after TEXT.

    A call that needs approval is put to you at the terminal, and refused if there is none.
    """
    prompt = "\n\n".join(filter(str.strip, (" ".join(text), read_piped_text())))
    if not prompt:
        raise click.UsageError("Give the question as TEXT, or pipe it in.")
    with open_agent(approvals) as agent:
        if sys.stdout.isatty() and not as_json:
            with agent.stream(prompt, session=session) as events:
                show_turn(events)
            return
        # Not streamed, since a pipe cannot take back the text of an attempt that failed.
        reply = agent.ask(prompt, session=session)
        if as_json:
            print_json(
                {
                    "text": reply.text,
                    "session": reply.session,
                    "usage": reply.usage,
                    "truncated": reply.truncated,
                }
            )
        else:
            say(reply.text)
            warn_if_truncated(reply)
