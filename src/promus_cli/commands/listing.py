from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from promus_cli.options import F, json_option, never_asks, run_async, yes_option
from promus_cli.public import config_to_look_with, onchain_agent, own_listing, show_draft
from promus_cli.terminal import confirm, print_json, print_table, remark, say
from promus_core.naming import Custody
from promus_plugin_onchain import Profile
from promus_plugin_onchain.discovery import (
    Found,
    Results,
    Score,
    is_reference,
    open_directory,
)
from promus_plugin_onchain.listing import Draft, Listing, Published, rate_job

_CUSTODY = click.Choice(["vault", "simple"])
_network_option = click.option("--network", help="Where to look.  [default: the agent's]")


def _profile_options(command: F) -> F:
    for option in (
        click.option("--store", type=click.Choice(["chain", "ipfs"]), help="Where the card goes."),
        click.option("--icon", metavar="URL", help='An https: or ipfs: image, or "" for none.'),
        click.option("--description", help="What the agent does."),
        click.option("--name", help="The agent's public name."),
    ):
        command = option(command)
    return command


@click.group()
def listing() -> None:
    """Publish the agent's card in the ERC-8004 registry, and look up others."""


@listing.command()
@_profile_options
@click.option("--custody", type=_CUSTODY, help="Who holds the listing.  [default: vault]")
@yes_option
@json_option
@run_async
async def register(custody: Custody | None, yes: bool, as_json: bool, **profile: Any) -> None:
    """List the agent. It is safe to repeat."""
    wanted = Profile(**profile)
    async with own_listing(yes=yes) as own:
        review = partial(_review, own, "Publish it", yes)
        _report(await own.register(wanted, custody=custody, review=review), as_json)


@listing.command()
@click.argument("listing_id", metavar="ID")
@_profile_options
@click.option("--custody", type=_CUSTODY, default="vault", show_default=True)
@yes_option
@json_option
@run_async
async def link(listing_id: str, custody: Custody, yes: bool, as_json: bool, **profile: Any) -> None:
    """Adopt a listing that the operator holds. Its reputation stays, and its file is replaced."""
    wanted = Profile(**profile)
    async with own_listing(yes=yes) as own:
        review = partial(_review, own, "Replace all that the listing points to with it", yes)
        _report(await own.link(listing_id, wanted, custody=custody, review=review), as_json)


@listing.command("set")
@_profile_options
@yes_option
@json_option
@run_async
async def set_(yes: bool, as_json: bool, **profile: Any) -> None:
    """Publish the card as it is now, with any changes to the profile."""
    wanted = Profile(**profile)
    async with own_listing(yes=yes) as own:
        _report(await own.publish(wanted, review=partial(_review, own, "Publish it", yes)), as_json)


@listing.command()
@click.argument("mode", type=_CUSTODY, required=False)
@yes_option
@json_option
@run_async
async def custody(mode: Custody | None, yes: bool, as_json: bool) -> None:
    """Show or change who holds the listing. In the vault, it follows a handover."""
    async with own_listing(yes=yes) as own:
        standing = await own.listed()
        if mode and mode != standing.custody:
            where = "into the vault" if mode == "vault" else "to the operator's wallet"
            confirm(f"Move listing {standing.id.number} {where}?", yes=yes)
        if mode:
            standing = await own.set_custody(mode)
    if as_json:
        print_json({"agent_id": standing.id.number, "custody": standing.custody, "txs": own.sent})
    else:
        say(f"Listing {standing.id.number} is in {standing.custody} custody.")


@listing.command()
@click.option("--add", metavar="ADDRESS", help="Let this address set the listing's URI.")
@click.option("--remove", metavar="ADDRESS")
@yes_option
@json_option
@run_async
async def operators(add: str | None, remove: str | None, yes: bool, as_json: bool) -> None:
    """Show or change who else may set the URI. Their right ends when the agent's keys change."""
    async with own_listing(yes=yes) as own:
        if add:
            confirm("Let that address replace the agent's card?", yes=yes)
            await own.set_operator(add, allowed=True)
        if remove:
            await own.set_operator(remove, allowed=False)
        addresses = await own.operators()
    if as_json:
        print_json({"operators": addresses, "txs": own.sent})
    else:
        say("\n".join(addresses) or "Only the agent and its owner may set the URI.")


@listing.command()
@click.argument("job", type=click.IntRange(1))
@click.option("--score", type=click.IntRange(0, 100), required=True)
@yes_option
@json_option
@run_async
async def feedback(job: int, score: int, yes: bool, as_json: bool) -> None:
    """Rate the provider of a settled job that this agent bought."""
    confirm(f"Rate job {job} at {score} out of 100, in public?", yes=yes)
    async with onchain_agent(yes=yes) as agent:
        rating = await rate_job(agent, job, score)
    if as_json:
        print_json(rating)
    else:
        say(f"Rated {rating.listing}: {rating.tx}")


@listing.command()
@click.argument("ref", required=False)
@_network_option
@json_option
@never_asks
@run_async
async def show(ref: str | None, network: str | None, as_json: bool) -> None:
    """Show a listing's card, token and reputation; by default this agent's.

    REF is a token's reference, a listing's id or an ENS name. Other words are searched for.
    """
    config = config_to_look_with(network)
    if ref is None:
        if config.identity is None:
            raise click.UsageError("There is no agent with a token here. Give a REF.")
        ref = config.identity.ref
    async with open_directory(config) as directory:
        if not is_reference(ref):
            _show_results(await directory.search(ref), as_json)
            return
        found = await directory.look_up(ref)
    if as_json:
        print_json(found)
        return
    print_table((label, value) for label, value in _facts(found) if value)
    for problem in found.problems:
        say(f"Warning: {problem}")


@listing.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=int, default=10, show_default=True)
@click.option("--refresh", is_flag=True, help="Fetch every card that is not on chain again.")
@_network_option
@json_option
@never_asks
@run_async
async def find(
    words: tuple[str, ...], limit: int, refresh: bool, network: str | None, as_json: bool
) -> None:
    """Search the registry by name and skill."""
    async with open_directory(config_to_look_with(network)) as directory:
        results = await directory.search(" ".join(words), limit=limit, refresh=refresh)
    _show_results(results, as_json)


async def _review(own: Listing, question: str, yes: bool, draft: Draft) -> None:
    show_draft(draft)
    confirm(f"{question} on {own.chain.network.label}?", yes=yes)


def _report(published: Published, as_json: bool) -> None:
    if as_json:
        print_json(published)
        return
    state = "is published" if published.txs else "was up to date"
    say(f"Listing {published.agent_id} {state}, in {published.custody} custody.")
    say(f"Others can look it up as {published.listing}")


def _show_results(results: Results, as_json: bool) -> None:
    if as_json:
        print_json(results)
        return
    print_table(
        (
            f"listing:{hit.agent_id}",
            "Promus agent" if hit.ref else "no token",
            hit.card.name[:40],
            ", ".join(skill.name for skill in hit.card.skills)[:60],
        )
        for hit in results.hits
    )
    if not results.hits:
        say("No listing matches.")
    if unread := results.unfetched + results.unreadable:
        remark(f"{unread:,} listing(s) could not be searched in full. --refresh fetches them.")


def _facts(found: Found) -> Iterator[tuple[str, object]]:
    link = "verified both ways" if found.verified else "not verified"
    yield "Listing", found.listing
    yield "Token", f"{found.ref} ({link})" if found.ref else "none: this is no Promus agent's"
    yield from (("Owner", found.owner), ("Custody", found.custody))
    yield from (("Wallet", found.wallet), ("ENS", found.ens))
    reputation = found.reputation
    yield "Job ratings", _score(reputation.jobs) if reputation.jobs else "none"
    for tag, score in reputation.unchecked.items():
        yield "Feedback", f"{_score(score)}, which anyone can post, tagged {tag!r}"
    yield "Feedback", None if reputation.complete else "there is more than was read"
    if card := found.card:
        yield from (("Name", card.name), ("Description", card.description))
        yield "Icon", card.icon_url
        yield from (("Skill", f"{skill.name}: {skill.description}") for skill in card.skills)


def _score(score: Score) -> str:
    return f"{score.count} from {score.clients} client(s), with a mean of {score.mean:g}"
