from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import click

from promus_cli.exporting import save_transcript
from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import confirm, local_time, print_json, print_table, remark, say
from promus_core import Config, Principal, Runtime
from promus_core.principals import parse_principal
from promus_core.turn import Sessions

_whose_option = click.option(
    "--principal",
    default="operator",
    show_default=True,
    callback=lambda _ctx, _option, key: parse_principal(key),
    help="Whose sessions, such as guest:alice.",
)


@click.group()
def sessions() -> None:
    """List, read, search, export and delete conversations. They stay on this host."""


@sessions.command("list")
@_whose_option
@json_option
@never_asks
@run_async
async def list_(principal: Principal, as_json: bool) -> None:
    """List the sessions, the most recently used first."""
    async with _open_sessions() as kept:
        found = kept.list(principal)
    if as_json:
        print_json({"sessions": found})
    elif found:
        print_table((s.name, local_time(s.updated), s.messages, s.title[:60]) for s in found)
    else:
        remark("No sessions yet.")


@sessions.command()
@click.argument("name")
@_whose_option
@json_option
@never_asks
@run_async
async def show(name: str, principal: Principal, as_json: bool) -> None:
    """Print all that was said, also what was compacted or rewound."""
    async with _open_sessions() as kept:
        lines = kept.transcript(name, principal)
    if as_json:
        print_json({"session": name, "lines": lines})
        return
    for line in lines:  # indented, so that no text can pose as a speaker
        say(f"{line.speaker}, {local_time(line.at)}\n  " + line.text.replace("\n", "\n  ") + "\n")


@sessions.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100), default=10, show_default=True)
@_whose_option
@json_option
@never_asks
@run_async
async def search(query: tuple[str, ...], limit: int, principal: Principal, as_json: bool) -> None:
    """Find words in what was asked and answered."""
    async with _open_sessions() as kept:
        hits = kept.search(" ".join(query), principal, limit=limit)
    if as_json:
        print_json({"hits": hits})
    elif hits:
        print_table((hit.session, local_time(hit.at), hit.role, hit.snippet) for hit in hits)
    else:
        remark("Nothing matches.")


@sessions.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@_whose_option
@json_option
@yes_option
@run_async
async def export(
    name: str, file: Path | None, principal: Principal, as_json: bool, yes: bool
) -> None:
    """Write a session as markdown, to FILE or else to the output."""
    async with _open_sessions() as kept:
        text = kept.export(name, principal)
    if file:
        if exists := file.exists():
            confirm(f"Replace {file}?", yes=yes)
        save_transcript(file, text, replace=exists)
    if as_json:
        print_json({"session": name, "file": file, "markdown": text})
    else:
        say(f"Saved {file}." if file else text.removesuffix("\n"))


@sessions.command()
@click.argument("name")
@_whose_option
@json_option
@yes_option
@run_async
async def delete(name: str, principal: Principal, as_json: bool, yes: bool) -> None:
    """Erase a session, its approvals, and the copies kept to undo its edits."""
    async with Runtime(Config.load(), auto_sync=False) as agent:
        agent.sessions.transcript(name, principal, last=0)  # so that nobody is asked in vain
        confirm(f"Erase the session {name} for good?", yes=yes)
        await agent.sessions.delete(name, principal)
    if as_json:
        print_json({"deleted": name})
    else:
        say(f"Deleted {name}.")


@asynccontextmanager
async def _open_sessions() -> AsyncIterator[Sessions]:
    async with Runtime(Config.load(), plugins=(), auto_sync=False) as agent:
        yield agent.sessions
