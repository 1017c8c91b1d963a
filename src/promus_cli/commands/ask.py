import sys
from collections import deque
from contextlib import closing
from typing import Any

import click

from promus_cli.conversation import (
    Conversation,
    show_turn,
    warn_if_truncated,
)
from promus_cli.options import conversation_options, json_option, never_asks, session_option
from promus_cli.terminal import print_json, read_piped_text, say


@click.command()
@click.argument("text", nargs=-1)
@session_option
@conversation_options
@json_option
@never_asks
def ask(text: tuple[str, ...], session: str | None, as_json: bool, **options: Any) -> None:
    """Ask the agent one thing, through its gateway if that runs. Piped input is added after TEXT.

    A call that needs approval is put to you at the terminal, and refused if there is none.
    """
    prompt = "\n\n".join(filter(str.strip, (" ".join(text), read_piped_text())))
    if not prompt:
        raise click.UsageError("Give the question as TEXT, or pipe it in.")
    with closing(Conversation(**options)) as agent, closing(agent.turn(prompt, session)) as turn:
        if sys.stdout.isatty() and not as_json:
            show_turn(turn)
            return
        # Not streamed, since a pipe cannot take back the text of an attempt that failed.
        [reply] = deque(turn, maxlen=1)
        if as_json:
            print_json({key: value for key, value in reply.items() if key != "type"})
        else:
            say(reply["text"])
            warn_if_truncated(reply)
