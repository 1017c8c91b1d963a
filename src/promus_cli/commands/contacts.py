"""`promus contacts`."""

import click

from promus_cli.comms import open_comms
from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, print_table, remark, say
from promus_plugin_comms.contacts import Contact


@click.group()
def contacts() -> None:
    """Choose which agents may wake this one. Trust ends when an agent changes hands."""


@contacts.command()
@click.argument("ref")
@click.option("--name", help="What to call it here. It can stand for the reference.")
@json_option
@never_asks
@run_async
async def add(ref: str, name: str | None, as_json: bool) -> None:
    """Let an agent's messages wake the model, those that are waiting too."""
    async with open_comms() as comms:
        _show(await comms.contacts.add(ref, name), "is a contact", as_json)


@contacts.command()
@click.argument("ref")
@json_option
@never_asks
@run_async
async def block(ref: str, as_json: bool) -> None:
    """Discard an agent's messages, and take no job from it."""
    async with open_comms() as comms:
        _show(await comms.contacts.block(ref), "is blocked", as_json)


@contacts.command()
@click.argument("ref")
@json_option
@never_asks
@run_async
async def remove(ref: str, as_json: bool) -> None:
    """Make a stranger of a contact, or of a blocked agent."""
    async with open_comms() as comms:
        _show(
            comms.contacts.remove(await comms.contacts.resolve(ref)), "is a stranger again", as_json
        )


@contacts.command("list")
@json_option
@never_asks
@run_async
async def list_(as_json: bool) -> None:
    """List contacts and blocked agents."""
    async with open_comms() as comms:
        entries = list(comms.contacts.entries().values())
    if as_json:
        print_json({"contacts": entries})
    elif entries:
        print_table(
            (each.name or "-", f"{each.ref}#{each.tenure}", "blocked" if each.blocked else "")
            for each in entries
        )
    else:
        remark("No contacts yet. Use `promus contacts add REF`.")


def _show(contact: Contact, news: str, as_json: bool) -> None:
    if as_json:
        print_json(contact)
    else:
        say(f"{contact.ref}#{contact.tenure} {news}.")
