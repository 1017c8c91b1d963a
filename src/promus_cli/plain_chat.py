"""The chat a line at a time, for pipes and for terminals that cannot move their cursor."""

import secrets
from contextlib import closing

from promus_cli.conversation import Conversation, show_turn
from promus_cli.terminal import is_interactive, remark
from promus_core import PromusError


def plain_chat(agent: Conversation, session: str | None) -> None:
    session = session or secrets.token_hex(6)
    with closing(agent):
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
