import attrs
import click

from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.public import config_to_look_with, own_listing, show_draft
from promus_cli.terminal import confirm, print_json, print_table, remark, say
from promus_plugin_onchain.listing import Draft
from promus_plugin_onchain.names import (
    NamePlan,
    NameReport,
    link_name,
    own_name,
    show_name,
    unlink_name,
)


@click.group()
def ens() -> None:
    """Give the agent an ENS name. PROMUS_ENS_RPC_URL chooses the endpoint."""


@ens.command()
@click.argument("name")
@click.option("--contenthash", metavar="CID", help="An IPFS page for the name to point to.")
@yes_option
@json_option
@run_async
async def link(name: str, contenthash: str | None, yes: bool, as_json: bool) -> None:
    """Make a subname such as agent.you.eth the agent's, or renew its records."""

    async def review(plan: NamePlan) -> None:
        if plan.draft:
            show_draft(plan.draft)
        remark(f"{'Create' if plan.creates else 'Update'} {plan.name} on {plan.network}:")
        for record, (old, new) in plan.changes.items():
            remark(f"  {record} = {new}{f'  (now {old})' if old else ''}")
        confirm("Publish these?", yes=yes)

    async with own_listing(yes=yes) as listing:
        report = await link_name(listing, name, contenthash=contenthash, review=review)
    _show(report, as_json, txs=listing.sent)


@ens.command()
@click.argument("name", required=False)
@yes_option
@json_option
@run_async
async def unlink(name: str | None, yes: bool, as_json: bool) -> None:
    """End the agent's claim to its name, and clear the records. The subname stays yours."""

    async def review(draft: Draft) -> None:
        show_draft(draft)
        confirm("Publish it, and clear the name's records?", yes=yes)

    async with own_listing(yes=yes) as listing:
        if name:  # which the listing may no longer claim, so that there is no card to review
            confirm(f"Unlink {name}?", yes=yes)
        left = await unlink_name(listing, name, review=review)
    if as_json:
        print_json({"txs": listing.sent, "problems": [left] if left else []})
    else:
        say(f"The name is no longer the agent's. {left or ''}".strip())


@ens.command()
@click.argument("name", required=False)
@click.option("--network", help="The network whose names to read.  [default: the agent's]")
@json_option
@never_asks
@run_async
async def show(name: str | None, network: str | None, as_json: bool) -> None:
    """Show a name's records, and whether its agent claims it; by default this agent's name."""
    if name is None:
        async with own_listing(yes=False) as listing:
            name = await own_name(listing)
    _show(await show_name(config_to_look_with(network), name), as_json)


def _show(report: NameReport, as_json: bool, **more: object) -> None:
    if as_json:
        print_json(attrs.asdict(report) | more)
        return
    agent = f"{report.ref} (verified both ways)" if report.ref else "none"
    facts = [("Name", report.name), ("Agent", agent), ("Address", report.address or "none")]
    print_table([*facts, *report.records.items()])
    for problem in report.problems:
        say(f"Warning: {problem}")
