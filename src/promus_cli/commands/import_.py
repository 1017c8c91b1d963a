from collections import Counter
from functools import partial

import click

from promus_cli.checkpoint_review import Reviewer, review_options, take_over_option
from promus_cli.keeping import with_recovery_if_needed
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, run_async, yes_option
from promus_cli.secret_input import read_passphrase
from promus_cli.terminal import confirm, print_json, print_table, remark, say, show_progress
from promus_core import Config
from promus_core.hosts import (
    Consent,
    NotesImport,
    Review,
    Source,
    find_source,
    import_agent,
    import_notes,
)


@click.command("import")
@click.argument("path")
@click.option("--name", help="What to call the new agent; for notes, the agent that gets them.")
@click.option("--network", help="Mint the agent anew there, with new keys.")
@custom_network_options
@review_options
@take_over_option
@json_option
@yes_option
@run_async
async def import_(
    path: str,
    name: str | None,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    checkpoint: bool | None,
    trust: bool | None,
    take_over: bool | None,
    as_json: bool,
    yes: bool,
) -> None:
    """Bring in an agent, or notes for the agent in use.

    \b
    PATH is one of:
      an archive from `promus export`; its passphrase is read from
        PROMUS_PASSPHRASE, a prompt or stdin
      the name of an agent on this host, to move it to --network
      a markdown file or folder, an ethagent continuity folder,
        or the memory folder of the TypeScript Promus
    """
    source, settings = find_source(path), network_settings(network, chain_id, rpc_url)
    if source.kind == "notes":
        if network:
            raise click.UsageError("--network is for an archive or an agent, and these are notes.")
        await _import_notes(source, Config.load(name), as_json, yes)
        return
    reviewer = Reviewer(checkpoint, trust, take_over, yes)

    async def consent(review: Review) -> Consent:
        agreed = await reviewer(review)
        if network:
            confirm(f"Mint on {network}, and send the new agent its gas money?", yes=yes)
        return agreed

    bring = partial(
        import_agent,
        source.path,
        passphrase=read_passphrase() if source.kind == "archive" else None,
        name=name,
        network=network,
        settings=settings,
        consent=consent,
        progress=show_progress,
    )
    config, _code = await with_recovery_if_needed(lambda code: bring(recovery_code=code), yes=yes)
    moved = f"{config.name!r} has a new token and is now the agent in use. The source is unchanged."
    reviewer.report(config, moved if network else "The agent is imported.", as_json)


async def _import_notes(source: Source, config: Config, as_json: bool, yes: bool) -> None:
    async def ask(plan: NotesImport) -> None:
        own = [file.path for file in plan.files if file.path and file.path.startswith("agent/")]
        if own and not yes:
            remark("\n".join(own))
            confirm("These shape the agent, and would go to a later owner. Import?", yes=yes)

    done = await import_notes(config, source.path, confirm=ask)
    if as_json:
        print_json(done)
        return
    remarkable = (file for file in done.files if file.note)
    print_table((file.source, "->", file.path or "left out", file.note) for file in remarkable)
    counts = Counter((file.path or "").partition("/")[0] for file in done.files)
    say(
        f"Imported {counts['agent']:,} file(s) into agent/ and {counts['user']:,} into user/; "
        f"{done.unchanged:,} were there already, and {counts['']:,} were left out."
    )
