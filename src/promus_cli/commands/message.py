"""`promus message`."""

from pathlib import Path

import click

from promus_cli.comms import open_comms, quoted, text_or_input
from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import local_time, print_json, remark, say
from promus_plugin_comms.messages import Message, Request

_PREVIEW_CHARACTERS = 200


@click.group()
def message() -> None:
    """Send and list messages between agents."""


@message.command()
@click.argument("ref")
@click.argument("text", default="")
@click.option("--file", "files", multiple=True, type=Path, help="A file to send with it.")
@click.option("--key", help="Names this message, so that a script can repeat it and send once.")
@yes_option
@json_option
@run_async
async def send(
    ref: str, text: str, files: tuple[Path, ...], key: str | None, yes: bool, as_json: bool
) -> None:
    """Send TEXT to an agent's reference or a contact's name. With -, read standard input."""
    async with open_comms(yes=yes) as comms:
        sent = await comms.messages.send(ref, text_or_input(text), files, key=key)
        is_contact = comms.contacts.includes(await comms.contacts.resolve(ref))
    if as_json:
        print_json(sent)
        return
    say(f"Sent to {sent.peer}.")
    if not is_contact:
        remark("It is not a contact, so its answer will wait as a request.")


@message.command("list")
@click.argument("ref", required=False)
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--rescan", is_flag=True, help="Read all logs again, as after a restore.")
@json_option
@never_asks
@run_async
async def list_(ref: str | None, limit: int, rescan: bool, as_json: bool) -> None:
    """Catch up, and list the latest messages and strangers' requests."""
    async with open_comms() as comms:
        listing = await comms.messages.list(ref, limit=limit, rescan=rescan)
    if as_json:
        print_json(listing)
        return
    for each in listing.messages:
        _show_message(each)
    for request in listing.requests:
        _show_request(request)
    if listing.strangers:
        remark(f"Strangers waiting: {listing.strangers}. Use `promus contacts add` or `block`.")
    elif not listing.messages:
        remark("No messages yet.")


def _show_message(each: Message) -> None:
    say(f"{local_time(each.at)}  {each.status}  {'to' if each.outgoing else 'from'} {each.peer}")
    if each.text:
        say(quoted(each.text))
    for file in each.files:
        say(f"  File: {file}")
    if each.problem:
        say(f"  {' '.join(each.problem.split())}")


def _show_request(request: Request) -> None:
    say(f"Request from {request.peer}: {request.count} waiting")
    if request.latest:
        say(quoted(request.latest[:_PREVIEW_CHARACTERS]))
