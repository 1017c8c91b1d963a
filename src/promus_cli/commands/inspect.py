import asyncio

import click

from promus_cli.options import json_option, never_asks
from promus_cli.terminal import print_json, print_table, say
from promus_core import inspect_agent
from promus_core.identity import Inspection, SlotView


@click.command()
@click.argument("ref", required=False)
@click.option("--slot", help="One slot alone: keystore, agent or user.")
@click.option("--raw", is_flag=True, help="Digests and ciphertext only, which needs no key.")
@click.option("--from", "source_url", metavar="URL", help="An IPFS gateway to read from first.")
@json_option
@never_asks
def inspect(
    ref: str | None, slot: str | None, raw: bool, source_url: str | None, as_json: bool
) -> None:
    """Show what is published for REF, or for this agent. It never shows a key.

    With --raw, REF may be any ERC-7857 token, or one of the TypeScript Promus.
    """
    found = asyncio.run(inspect_agent(ref, slot=slot, raw=raw, source_url=source_url))
    if as_json:
        print_json(found)
    else:
        show_inspection(found)


def show_inspection(found: Inspection) -> None:
    rows: list[tuple[str, object]] = [("Ref", found.ref), ("Owner", found.owner)]
    if found.version is None:
        rows.append(("Standard", found.standard))
    else:
        writer = found.writer or "none: the token is unclaimed"
        rows += [("Writer", writer), ("Version", found.version)]
    print_table(rows)
    for slot in found.slots:
        _show_slot(slot)


def _show_slot(slot: SlotView) -> None:
    say(f"\n{' '.join(slot.name.split())} slot: {slot.cid or slot.digest or 'empty'}")
    if slot.problem:
        say(f"  {slot.problem}")
    if slot.recipients is not None:
        say(f"  Opens with: {', '.join(slot.recipients)}")
    elif slot.files is None and slot.sample:
        say(f"  {slot.size:,} bytes of ciphertext, ending {slot.sample[-48:]}")
    for file in slot.files or ():
        say(f"  {file.path} ({file.size:,} bytes)")
        for line in (file.text or "").splitlines():
            say(f"    | {line}")
