import readline  # noqa: F401  (importing it gives input() line editing and history)
import secrets
from contextlib import closing
from typing import Any

import click

from promus_cli.conversation import Conversation, conversation_options, session_option, show_turn
from promus_cli.options import never_asks
from promus_cli.terminal import is_interactive, remark
from promus_core import PromusError


@click.command()
@session_option
@conversation_options
@never_asks
def chat(session: str | None, **options: Any) -> None:
    """Talk with the agent, through any gateway. Ctrl-C stops a turn; Ctrl-D leaves."""
    session = session or secrets.token_hex(6)
    with closing(Conversation(**options)) as agent:
        while (line := _next_line()) is not None:
            if not line.strip():
                continue
            try:
                with closing(agent.turn(line, session)) as turn:
                    show_turn(turn)
            except KeyboardInterrupt:
                remark("\n[stopped]")
            except PromusError as error:
                if not is_interactive():
                    raise
                remark(f"Error: {error}")


def _next_line() -> str | None:
    try:
        return input("> " if is_interactive() else "")
    except (EOFError, KeyboardInterrupt):
        remark("")
        return None
