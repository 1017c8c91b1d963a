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
        yield "Memory", _unsynced(found)
    if found.copies:
        yield "Copies", f"{found.whole_copies} of {len(found.copies)} known to hold the last sync"
    for copy in found.copies[1:]:
        held = f"has version {copy.version}" if copy.version else "has no whole version"
        yield "Replica", f"{copy.location}: {'up to date' if copy.current else f'behind, {held}'}"
    if found.chain:
        yield "Active host", "this one" if found.chain.active_here else "another"


def _unsynced(found: Status) -> str:
    if not found.unsynced:
        return "synced"
    return f"{found.unsynced} file(s) not synced: {_some(found.unsynced_paths, found.unsynced)}"


def _some(paths: tuple[str, ...], count: int) -> str:
    return ", ".join(paths[:3]) + (" and more" if count > 3 else "")


def _copy_warnings(found: Status) -> Iterator[str]:
    if found.copies and (problem := found.copies[0].problem):
        yield f"This host's store lacks part of the last sync. {problem}"
    if not found.only_copy_is_here:
        return
    if any(copy.version and not copy.on_this_machine for copy in found.copies if not copy.current):
        yield "The last sync is only on this machine: its replicas are behind. Run `promus verify`."
    elif not found.ref:
        yield "The only copy of this agent is on this machine: it has no token."
    elif found.settings.get("network") == "devnet":
        yield "The only copy of this agent is on this machine: its chain, the devnet, is here."
    else:
        yield (
            "The only copy of this agent is on this machine: its blocks are stored here. "
            "Add a replica under [[storage.replicas]] in config.toml, and run `promus verify`."
        )


def _warnings(found: Status) -> Iterator[str]:
    if found.paused:
        yield "The agent is paused: it spends nothing and runs no unattended turn."
    yield from _copy_warnings(found)
    if found.conflicts:
        copies = _some(found.conflicts, len(found.conflicts))
        yield f"Two hosts changed the same notes. Fold in and delete the copies: {copies}."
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
