from collections.abc import Iterator
from typing import Any

import click
import msgspec

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, print_table, say
from promus_core import Config, Runtime, Status
from promus_core.chain import format_ether


@click.command()
@json_option
@never_asks
@run_async
async def status(as_json: bool) -> None:
    """Show the agent's identity, balance and sync state, and the settings in force."""
    async with Runtime(Config.load(), auto_sync=False) as agent:
        found = await agent.status()
    if as_json:
        print_json(found)
        return
    print_table((label, value) for label, value in _facts(found) if value)
    for warning in _warnings(found):
        say(f"\n{warning}")
    say("\nSettings in force:")
    for line in _flatten(found.settings):
        say(f"  {line}")


def _facts(found: Status) -> Iterator[tuple[str, object]]:
    yield from (("Name", found.name), ("Folder", found.folder), ("Ref", found.ref))
    yield from (("Agent", found.agent), ("Operator", found.operator), ("Blocks", found.store))
    if found.balance_wei is not None:
        yield "Balance", format_ether(found.balance_wei)
    if found.ref:
        yield "Memory", f"{found.unsynced} file(s) not synced" if found.unsynced else "synced"
    if found.chain:
        yield "Active host", "this one" if found.chain.active_here else "another"


def _warnings(found: Status) -> Iterator[str]:
    if found.paused:
        yield "The agent is paused: it spends nothing and runs no unattended turn."
    if found.only_copy_is_here:
        why = "it has no token" if not found.ref else "its blocks are stored here"
        yield f"The only copy of this agent is on this machine: {why}."
    if found.chain and not found.chain.keys_current:
        yield f"The token has other keys than this host. Its owner is {found.chain.owner}."
    elif found.chain and found.chain.behind:
        yield "Another host has published changes. Run `promus sync`."
    yield from (f"Problem: {problem}" for problem in found.problems)
    yield from (f"Notice: {notice.message}" for notice in found.notices)


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {msgspec.json.encode(value).decode()}"
