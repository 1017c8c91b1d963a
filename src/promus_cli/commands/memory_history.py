"""The subcommands of `memory` that need the chain."""

import click

from promus_cli.options import F, json_option, never_asks, run_async, yes_option
from promus_cli.terminal import confirm, local_time, print_json, remark, say, show_progress
from promus_core import Config, list_agents
from promus_core.history import (
    Snapshot,
    memory_history,
    prune_memory,
    read_memory_at,
    rollback_as_owner,
    rollback_memory,
)

_MOST_LISTED = 20


def _from_anywhere(command: F) -> F:
    ref = click.option("--ref", metavar="REF", help="An agent that is not on this host.")
    source = click.option(
        "--from", "source_url", metavar="URL", help="A gateway to read from first."
    )
    return ref(source(command))


@click.command()
@click.argument("path", required=False)
@click.option("--diff", "diffs", is_flag=True, help="Show what changed in each file.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@click.option("--before", type=int, metavar="VERSION", help="Start below this version.")
@click.option("--at", type=int, metavar="VERSION", help="Print the file PATH as it was then.")
@_from_anywhere
@json_option
@never_asks
@run_async
async def history(
    path: str | None,
    diffs: bool,
    limit: int,
    before: int | None,
    at: int | None,
    ref: str | None,
    source_url: str | None,
    as_json: bool,
) -> None:
    """List the published versions of memory, or of one file, folder or partition."""
    if at is not None:
        if not path or ref or source_url:
            raise click.UsageError("--at takes a file's PATH, and neither --ref nor --from.")
        text = (await read_memory_at(Config.load(), path, at)).decode(errors="replace")
        return print_json({"path": path, "text": text}) if as_json else say(text.removesuffix("\n"))
    found = await memory_history(
        _config(ref), path, limit=limit, before=before, diffs=diffs, ref=ref, source_url=source_url
    )
    if as_json:
        return print_json({"history": found})
    for snapshot in found:
        _show(snapshot)
    if len(found) == limit and found[-1].version > 1:
        remark(f"For earlier versions, add --before {found[-1].version}.")
    return None if found else remark("No published version changed that.")


@click.command()
@click.argument("path", required=False)
@click.option("--to", "version", type=int, required=True, help="A version from `memory history`.")
@click.option(
    "--as-owner",
    is_flag=True,
    help="Point the token back with the operator's wallet, if its newest version is junk or lost.",
)
@_from_anywhere
@json_option
@yes_option
@run_async
async def rollback(
    path: str | None,
    version: int,
    as_owner: bool,
    ref: str | None,
    source_url: str | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Make PATH, or all memory, as it was in an earlier version. That becomes a new version."""
    if as_owner and path:
        raise click.UsageError("--as-owner rolls back all memory. Leave PATH out.")
    if (ref or source_url) and not as_owner:
        raise click.UsageError("--ref and --from go with --as-owner.")
    config = _config(ref)
    confirm(f"Roll {path or 'all memory'} back to version {version}?", yes=yes)
    if as_owner:
        result = await rollback_as_owner(
            config, version, ref=ref, source_url=source_url, progress=show_progress
        )
    else:
        result = await rollback_memory(config, version, path, progress=show_progress)
    if as_json:
        print_json(result)
    elif not result.tx:
        say(f"Nothing differs from version {version}.")
    elif as_owner:
        say(f"Version {result.version} is the same as {version}. Sync or restore on each host.")
        say("If the agent's key was stolen, the thief can still write: run `promus keys rotate`.")
    else:
        say(f"Rolled back {len(result.paths)} file(s), as version {result.version}.")
        say(f"To undo it, roll back to version {result.previous}.")
    for conflict in result.conflicts:
        remark(str(conflict))


@click.command()
@click.option("--keep-days", type=int, default=30, show_default=True, help="At least 30.")
@click.option("--dry-run", is_flag=True, help="Count the blocks, and remove none.")
@json_option
@yes_option
@run_async
async def prune(keep_days: int, dry_run: bool, as_json: bool, yes: bool) -> None:
    """Remove the blocks that only old versions need, here and from each replica."""
    config = Config.load()
    confirm(f"Remove the history beyond {keep_days} days, for good?", yes=yes or dry_run)
    result = await prune_memory(
        config, keep_days=keep_days, dry_run=dry_run, progress=show_progress
    )
    if as_json:
        print_json(result)
        return
    for store in result.stores:
        outcome = f"{store.removed:,} block(s) {'would be ' if dry_run else ''}removed."
        say(f"{store.location}: {outcome} {store.problem or ''}".rstrip())
    say(f"The oldest version that is kept is {result.oldest_version}.")


def _config(ref: str | None) -> Config:
    return Config(embedded=False) if ref and not list_agents() else Config.load()


def _show(snapshot: Snapshot) -> None:
    say(f"Version {snapshot.version}  {local_time(snapshot.time)}  {snapshot.cause}")
    if snapshot.problem:
        say(f"  Pruned or unreadable. {snapshot.problem}")
    listed = [c for n, c in enumerate(snapshot.changes) if n < _MOST_LISTED or c.diff]
    for change in listed:
        say(f"  {change.kind:<8}{change.path}")
        for line in (change.diff or "").splitlines()[2:]:
            say(f"    {line}")
    if more := len(snapshot.changes) - len(listed):
        say(f"  and {more:,} more")
