import readline  # noqa: F401  (importing it gives input() line editing and history)
import secrets

import click

from promus_cli.conversation import approvals_option, open_agent, session_option, show_turn
from promus_cli.options import never_asks
from promus_cli.terminal import is_interactive, remark
from promus_core import PromusError
from promus_core.config import ApprovalMode


@click.command()
@session_option
@approvals_option
@never_asks
def chat(session: str | None, approvals: ApprovalMode | None) -> None:
    """Talk with the agent. Ctrl-C stops a turn, and Ctrl-D leaves."""
    session = session or secrets.token_hex(6)
    with open_agent(approvals) as agent:
        while (line := _next_line()) is not None:
            if not line.strip():
                continue
            try:
                with agent.stream(line, session=session) as events:
                    show_turn(events)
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
