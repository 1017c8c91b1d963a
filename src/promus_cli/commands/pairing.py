from collections.abc import Sequence

import click

from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import confirm, local_time, print_json, print_table, say
from promus_core import Config, ConfigError, Runtime
from promus_core.pairing import Paired, Pairing, PairingRequest


@click.group()
def pairing() -> None:
    """Admit or revoke Telegram users and other machines.

    A stranger who writes to the agent gets only a code, which they pass on to you.
    """


@pairing.command("list")
@json_option
@never_asks
@run_async
async def list_(as_json: bool) -> None:
    """Show who is admitted, and who is waiting."""
    async with _open_agent() as agent:
        admitted, waiting = agent.require(Pairing).admitted(), agent.require(Pairing).waiting()
    if as_json:
        print_json({"admitted": admitted, "waiting": waiting})
        return
    rows: list[Sequence[str]]
    rows = [(one.name, one.role, f"since {local_time(one.since)}", one.label) for one in admitted]
    rows += [
        (one.name, f"code {one.code}", f"until {local_time(one.expires)}", one.label)
        for one in waiting
    ]
    print_table(rows or [["Nobody is paired or waiting."]])


@pairing.command()
@click.argument("code", nargs=-1, required=True)
@click.option("--operator/--guest", help="With all your rights, or as a guest, the default.")
@yes_option
@json_option
@run_async
async def approve(code: tuple[str, ...], operator: bool, yes: bool, as_json: bool) -> None:
    """Admit whoever was given CODE. Take it from that person: anyone can claim any name."""
    async with _open_agent() as agent:
        book = agent.require(Pairing)
        request = book.find("".join(code))
        if operator:
            rights = "read your notes, run commands and approve payments"
            confirm(f"Let {request.name} ({request.label!r}) {rights}?", yes=yes)
        paired = book.approve(request.code, "operator" if operator else "guest")
    if as_json:
        print_json(paired)
    else:
        say(f"Admitted {paired.name} as {'the operator' if operator else 'a guest'}.")


@pairing.command()
@click.argument("who")
@json_option
@never_asks
@run_async
async def revoke(who: str, as_json: bool) -> None:
    """Shut out WHO, as `promus pairing list` names them, or void their code."""
    async with _open_agent() as agent:
        book = agent.require(Pairing)
        people: list[Paired | PairingRequest] = [*book.admitted(), *book.waiting()]
        known = {one.name: (one.channel, one.identity) for one in people}
        found = [name for name, (_, identity) in known.items() if who.strip() in (name, identity)]
        if len(found) != 1:
            raise ConfigError(
                f"{who!r:.80} names no one person. Copy the name from `promus pairing list`."
            )
        book.revoke(*known[found[0]])
    if as_json:
        print_json({"revoked": found[0]})
    else:
        say(f"Revoked {found[0]}.")


def _open_agent() -> Runtime:
    return Runtime(Config.load(), plugins=(), auto_sync=False)
