import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, print_table, say, show_progress
from promus_core import Config
from promus_core.history import CopyCheck, Verification, verify_agent


@click.command()
@click.option("--no-repair", is_flag=True, help="Only report. Store and publish nothing.")
@json_option
@never_asks
@run_async
async def verify(no_repair: bool, as_json: bool) -> None:
    """Rehearse a restore: check every block in the store and in each replica, and repair them.

    It exits with 1 if anything is still wrong afterwards.
    """
    found = await verify_agent(Config.load(), repair=not no_repair, progress=show_progress)
    if as_json:
        print_json(found)
    else:
        _show(found)
    if found.faults:
        raise click.ClickException(found.faults[0])


def _show(found: Verification) -> None:
    if found.republished:
        say(f"Blocks were lost, so this host's files were published anew, in {found.republished}.")
    if not found.restorable:
        return
    say(f"Version {found.version} restores: {found.files:,} file(s) in {found.blocks:,} blocks.")
    print_table((f"  {copy.location}", _verdict(copy)) for copy in found.copies)
    is_here = all(copy.on_this_machine for copy in found.copies if copy.whole)
    where = ", only on this machine" if is_here and found.whole_copies else ""
    say(f"Whole copies: {found.whole_copies}{where}.")
    if found.log:
        say(f"Activity log: {' '.join(found.log.problems) or 'its hash chain holds.'}")
    if found.unsynced:
        say(f"{found.unsynced} changed file(s) are in no copy yet. Run `promus sync`.")


def _verdict(copy: CopyCheck) -> str:
    verdict = copy.problem or "whole"
    if copy.whole and not copy.read_back:
        verdict += ", by the service's word: name its gateway to read the blocks back"
    if copy.missing or copy.damaged:
        verdict += f" ({copy.missing} missing, {copy.damaged} damaged, {copy.repaired} repaired)"
    return verdict
