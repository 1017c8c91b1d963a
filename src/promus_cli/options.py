"""What the commands have in common."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import click

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Confirm, and take the defaults.")
session_option = click.option("--session", "-s", help="Continue this session, or start it.")
_OPTIONS = (
    click.option("--no-gateway", is_flag=True, help="Run here, though a gateway is running."),
    click.option("--gateway", metavar="URL", help="Use the gateway of another machine."),
    click.option(
        "--approvals",
        type=click.Choice(["prompt", "strict", "off"]),
        help="The approval mode, in place of the config's.",
    ),
)


def conversation_options(command: F) -> F:
    """The arguments of `Conversation`."""
    for option in _OPTIONS:
        command = option(command)
    return command


def never_asks(command: F) -> F:
    """Accept `--yes` though there is nothing to confirm, so that scripts can always pass it."""
    return click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)(command)


def run_async(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        asyncio.run(command(*args, **kwargs))

    return run
