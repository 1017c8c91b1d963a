"""What the commands that make or replace keys have in common."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import click

from promus_cli.options import F
from promus_cli.paying import describe
from promus_cli.terminal import confirm, remark, say
from promus_core import Config
from promus_core.chain import Ref, find_network
from promus_core.identity import RecoveryNeeded, new_recovery_code
from promus_core.wallet import Sent

T = TypeVar("T")

token_option = click.option(
    "--token",
    "tokens",
    multiple=True,
    metavar="ADDRESS",
    help="An ERC-20 to sweep, beyond those that the agent has used. Repeatable.",
)


def recovery_code_option(purpose: str) -> Callable[[F], F]:
    return click.option(
        "--recovery-code",
        prompt=True,
        prompt_required=False,
        hide_input=True,
        help=f"{purpose} With no value, it is asked for unseen.",
    )


def show_recovery_code(code: str, *, yes: bool) -> None:
    """Before it is used, and on stderr, so that no failure or pipe can lose it."""
    click.echo(f"\n  Recovery code: {click.style(code, bold=True)}\n", err=True)
    remark("Whoever has it can read the agent's memory and spend its wallet. It is shown only now.")
    confirm("Have you stored it away from this machine?", yes=yes)


async def with_recovery_if_needed(
    attempt: Callable[[str | None], Awaitable[T]], code: str | None = None, *, yes: bool
) -> tuple[T, str | None]:
    """The attempt's result, and the recovery code if one had to be made for it."""
    try:
        return await attempt(code), None
    except RecoveryNeeded:
        remark(
            "This wallet is a contract, or signs differently each time, so it could never unlock "
            "the agent. Only a recovery code will."
        )
    code = new_recovery_code()
    show_recovery_code(code, yes=yes)
    return await attempt(code), code


def transaction_link(config: Config, ref: str, transaction: str) -> str:
    network = find_network(config, Ref.parse(ref, config).chain_id)
    return network.transaction_url(transaction) or transaction


def report_sweep(sent: Iterable[Sent], problems: Iterable[str]) -> None:
    for each in sent:
        say(describe(each))
    for problem in problems:
        remark(f"Warning: {problem}")
