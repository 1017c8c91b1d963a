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


def never_asks(command: F) -> F:
    """Accept `--yes` though there is nothing to confirm, so that scripts can always pass it."""
    return click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)(command)


def run_async(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        asyncio.run(command(*args, **kwargs))

    return run
