from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click

from promus_cli.options import json_option, never_asks, run_async
from promus_cli.terminal import print_json, print_table, read_piped_text, remark, say
from promus_core import Config, Runtime
from promus_core.presence import is_held
from promus_core.schedule import DEFAULT_MAX_USD, Schedules, ScheduleStatus
from promus_core.unseen import spelled_out

_PROMPT_WIDTH = 60


@click.group(invoke_without_command=True)
@json_option
@never_asks
@click.pass_context
def cron(ctx: click.Context, as_json: bool) -> None:
    """Run prompts on a schedule, while the gateway runs. With no command, lists them."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_all, as_json=as_json)


@cron.command()
@click.argument("when")
@click.argument("prompt", required=False)
@click.option("--name", help="By default a few random characters.")
@click.option("--tz", "--zone", "zone", help="Like Europe/Paris. By default this machine's.")
@click.option("--max-usd", help=f"What one run may cost.  [default: {DEFAULT_MAX_USD}]")
@click.option("--to", default="auto", show_default=True, help='Or "telegram", or "none".')
@click.option("--tool", "tools", multiple=True, help="Offer only the tools that match. Repeatable.")
@json_option
@never_asks
@run_async
async def add(
    when: str,
    prompt: str | None,
    name: str | None,
    zone: str | None,
    max_usd: str | None,
    to: str,
    tools: tuple[str, ...],
    as_json: bool,
) -> None:
    """Add a schedule. PROMPT may also be piped in.

    WHEN is a cron line like "0 9 * * mon-fri", "every 2h", "in 30m", "17:30" or "2030-05-01 09:00".
    """
    async with _schedules(warn=True) as book:
        text = read_piped_text() if prompt is None else prompt
        draft = book.draft(
            when, text, name=name, zone=zone, max_usd=max_usd, to=to, tools=tools or None
        )
        _show(book.add(draft), as_json)


@cron.command("list")
@json_option
@never_asks
@run_async
async def list_all(as_json: bool) -> None:
    """List the schedules, the soonest first."""
    async with _schedules() as book:
        found, damaged = book.list(), book.damaged()
    if as_json:
        print_json({"schedules": [_facts(status) for status in found], "damaged": damaged})
        return
    print_table(
        (
            each.schedule.name,
            each.schedule.timing.text,
            _coming(each),
            f"last {each.last.outcome}" if each.last else "-",
            each.schedule.prompt[:_PROMPT_WIDTH],
        )
        for each in found
    )
    if damaged:
        remark(f"Damaged, or from a newer Promus: {', '.join(damaged)}")
    elif not found:
        remark('There are no schedules. Try: promus cron add "0 9 * * *" "Plan my day."')


@cron.command()
@click.argument("name")
@json_option
@never_asks
@run_async
async def show(name: str, as_json: bool) -> None:
    """Show a schedule and its last run."""
    async with _schedules() as book:
        _show(book.get(name), as_json)


@cron.command()
@click.argument("name")
@json_option
@never_asks
@run_async
async def remove(name: str, as_json: bool) -> None:
    """Remove a schedule, and stop its run if one is under way."""
    async with _schedules() as book:
        book.remove(name)
    _report({"removed": name}, f"Removed {name}.", as_json)


@cron.command()
@click.argument("name")
@json_option
@never_asks
@run_async
async def pause(name: str, as_json: bool) -> None:
    """Keep a schedule, but start no more runs."""
    async with _schedules() as book:
        _show(book.pause(name), as_json)


@cron.command()
@click.argument("name", required=False)
@click.option("--all", "everything", is_flag=True, help="Every schedule that has stopped.")
@json_option
@never_asks
@run_async
async def resume(name: str | None, everything: bool, as_json: bool) -> None:
    """Start a paused or stopped schedule again. The runs that it missed are not made up."""
    if (name is not None) == everything:
        raise click.UsageError("Give a schedule's name, or --all.")
    async with _schedules(warn=True) as book:
        names = [each.name for each in book.all() if each.stopped] if name is None else [name]
        for each in names:
            book.resume(each)
    _report({"resumed": names}, f"Resumed {', '.join(names) or 'none: none had stopped'}.", as_json)


@cron.command()
@click.argument("name")
@json_option
@never_asks
@run_async
async def run(name: str, as_json: bool) -> None:
    """Have the gateway make one extra run now."""
    async with _schedules(warn=True) as book:
        book.run_now(name)
    _report({"asked": name}, f"Asked for a run. See `promus cron show {name}`.", as_json)


@asynccontextmanager
async def _schedules(*, warn: bool = False) -> AsyncIterator[Schedules]:
    config = Config.load()
    async with Runtime(config, plugins=(), auto_sync=False) as agent:
        yield (book := agent.require(Schedules))
        if warn and not book.run_here:
            remark("This is not the active host, so nothing runs until `promus takeover`.")
        elif warn and not is_held(config.folder.locks / "serve"):
            remark("Nothing runs until `promus gateway start`.")


def _report(facts: dict[str, object], sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(facts)
    else:
        say(sentence)


def _show(status: ScheduleStatus, as_json: bool) -> None:
    if as_json:
        print_json(_facts(status))
        return
    schedule, last = status.schedule, status.last
    rows = [
        ("Name", schedule.name),
        ("When", str(schedule.timing)),
        ("Next", _coming(status)),
        ("Rights", f"{schedule.creator}, with {', '.join(schedule.tools or ['all their tools'])}"),
        ("Cap", f"{schedule.max_usd} USD a run"),
        ("To", schedule.to),
    ]
    if schedule.stopped:
        rows.append(("Why", schedule.stopped))
    if last:
        ending = f"{last.outcome}: {last.problem}" if last.problem else last.outcome
        rows += [("Last", f"{schedule.timing.show(last.due)}, {ending}"), ("Session", last.session)]
    print_table(rows)
    say(f"\n{spelled_out(schedule.prompt)}")


def _coming(status: ScheduleStatus) -> str:
    if status.next_due is None:
        return "stopped" if status.schedule.stopped else "no more runs"
    return status.schedule.timing.show(status.next_due)


def _facts(status: ScheduleStatus) -> dict[str, object]:
    schedule = status.schedule
    return {
        "name": schedule.name,
        "when": schedule.timing.text,
        "zone": schedule.timing.zone,
        "next": status.next_due,
        "prompt": schedule.prompt,
        "creator": schedule.creator,
        "max_usd": schedule.max_usd,
        "to": schedule.to,
        "tools": schedule.tools,
        "stopped": schedule.stopped,
        "last": status.last,
    }
