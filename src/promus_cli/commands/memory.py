import os
import pkgutil
from typing import cast

import click

from promus_cli.options import json_option, never_asks, yes_option
from promus_cli.terminal import (
    confirm,
    is_interactive,
    local_time,
    print_json,
    print_table,
    read_piped_text,
    remark,
    say,
)
from promus_core import Config
from promus_core.memory import Memory, Note

_ON_CHAIN = ("history", "rollback", "prune")


class _Memory(click.Group):
    """Loads the subcommands that need the chain only to run them, so that the others are quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *_ON_CHAIN])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _ON_CHAIN:
            name = f"promus_cli.commands.memory_history:{cmd_name}"
            return cast(click.Command, pkgutil.resolve_name(name))
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Memory)
def memory() -> None:
    """List, read, search and change notes. Paths look like user/prefs.md or agent/persona.md.

    Changes are published by `promus sync`, or by a running agent.
    """


@memory.command("list")
@click.argument("prefix", default="")
@json_option
@never_asks
def list_notes(prefix: str, as_json: bool) -> None:
    """List the notes, or those whose path starts with PREFIX."""
    with Memory(Config.load()) as notes:
        problems, found = notes.problems(), notes.list(prefix)
    if as_json:
        return print_json({"notes": found, "problems": problems})
    print_table((note.path, note.visibility, note.description[:100]) for note in found)
    for problem in problems:
        remark(f"Warning: {problem}")
    return None


@memory.command()
@click.argument("path")
@click.option("--version", "version", help="An earlier text, by its id from `memory versions`.")
@json_option
@never_asks
def show(path: str, version: str | None, as_json: bool) -> None:
    """Print a note."""
    with Memory(Config.load()) as notes:
        note = None if version else notes.read(path)
        text = note.text if note else notes.read_version(version or "")
    if as_json:
        print_json(note or {"path": path, "text": text})
    else:
        say(text.removesuffix("\n"))


@memory.command()
@click.argument("path")
@click.option("--description", "-d", help="One line for the index.")
@json_option
@never_asks
def save(path: str, description: str | None, as_json: bool) -> None:
    """Save what is piped in as a note."""
    if not (content := read_piped_text()).strip():
        raise click.UsageError("Pipe the note's text in, or use `promus memory edit`.")
    with Memory(Config.load()) as notes:
        _report_saved(notes.save(path, content, description), as_json)


@memory.command()
@click.argument("path")
@json_option
@never_asks
def edit(path: str, as_json: bool) -> None:
    """Open a note, old or new, in $VISUAL or $EDITOR."""
    with Memory(Config.load()) as notes:
        file = notes.locate(path)
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (is_interactive() or _editor_is_set()):
            raise click.UsageError("There is no terminal. Use `promus memory save`, or set EDITOR.")
        click.edit(filename=str(file))  # in place, so that a refused edit is not lost
        notes.refresh()
        _report_saved(notes.read(path), as_json)


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 100), default=10, show_default=True)
@json_option
@never_asks
def search(query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find the notes that best match some words."""
    with Memory(Config.load()) as notes:
        hits = notes.search(" ".join(query), limit)
    if as_json:
        print_json({"hits": hits})
    elif hits:
        print_table((hit.path, hit.snippet) for hit in hits)
    else:
        remark("No note matches.")


@memory.command()
@click.argument("path")
@json_option
@yes_option
def delete(path: str, as_json: bool, yes: bool) -> None:
    """Delete a note. Its text stays in `memory versions` for a while."""
    with Memory(Config.load()) as notes:
        confirm(f"Delete {path}?", yes=yes)
        notes.delete(path)
    if as_json:
        print_json({"deleted": path})
    else:
        say(f"Deleted {path}.")


@memory.command()
@click.argument("path", required=False)
@json_option
@never_asks
def versions(path: str | None, as_json: bool) -> None:
    """List the texts that saves and deletes on this host replaced."""
    with Memory(Config.load()) as notes:
        found = notes.versions(path)
    if as_json:
        print_json({"versions": found})
    else:
        print_table((local_time(old.replaced), old.path, old.id) for old in found)


def _editor_is_set() -> bool:
    return bool(os.environ.get("VISUAL") or os.environ.get("EDITOR"))


def _report_saved(note: Note, as_json: bool) -> None:
    if as_json:
        print_json(note.info)
    else:
        say(f"Saved {note.path}.")
