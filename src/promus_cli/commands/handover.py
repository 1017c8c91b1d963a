from collections.abc import Sequence
from functools import partial

import attrs
import click

from promus_cli.approver import terminal_approver
from promus_cli.commands.init import agent_facts, report_agent
from promus_cli.keeping import (
    recovery_code_option,
    report_sweep,
    token_option,
    transaction_link,
    with_recovery_if_needed,
)
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import F, json_option, never_asks, run_async, yes_option
from promus_cli.paying import as_facts
from promus_cli.terminal import confirm, local_time, print_json, remark, say, show_progress
from promus_core import Config
from promus_core.chain import format_ether
from promus_core.handover import (
    Accepted,
    Arrival,
    HandoverCode,
    Sale,
    TravellingFile,
    accept_handover,
    cancel_handover,
    finish_handover,
    offer_handover,
    request_handover,
)


def _network_options(command: F) -> F:
    network = click.option("--network", help="A name for REF's chain, if it is not built in.")
    return network(custom_network_options(command))


@click.group()
def handover() -> None:
    """Pass an agent to a new owner.

    The receiver runs `request`, the owner `offer`, and the receiver `accept`. No payment is made.
    """


@handover.command()
@click.argument("ref")
@_network_options
@yes_option
@json_option
@run_async
async def request(
    ref: str,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """As the receiver, make a code for the owner of REF. It sends no transaction."""
    settings = network_settings(network, chain_id, rpc_url)

    async def attempt(recovery_code: str | None) -> HandoverCode:
        return await request_handover(ref, settings=settings, recovery_code=recovery_code)

    code, recovery_code = await with_recovery_if_needed(attempt, yes=yes)
    if as_json:
        facts = {"ref": str(code.ref), "receiver": code.receiver, "expires": code.expires}
        print_json({"code": str(code), **facts, "recovery_code": recovery_code})
        return
    remark(f"Send this to the owner, and tell them by another way that you are {code.receiver}.")
    say(str(code))
    more = " --recovery-code" if recovery_code else ""
    remark(f"Once they have run `promus handover offer CODE`: promus handover accept {ref}{more}")


@handover.command()
@click.argument("code")
@click.option("--days", type=int, default=7, show_default=True, help="How long the offer stands.")
@click.option("--gateway", metavar="URL", help="An IPFS gateway for the receiver. It is public.")
@click.option("--keep-balance", is_flag=True, help="Leave the agent's wallet as it is.")
@token_option
@click.option("--force", is_flag=True, help="Go on though plugins object.")
@yes_option
@json_option
@run_async
async def offer(
    code: str,
    days: int,
    gateway: str | None,
    keep_balance: bool,
    tokens: tuple[str, ...],
    force: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """As the owner, offer the token with its persona, learned notes and skills to CODE's maker."""
    config = Config.load()
    sale = await offer_handover(
        config,
        code,
        days=days,
        gateway=gateway,
        keep_balance=keep_balance,
        tokens=tokens,
        force=force,
        review=partial(_review_sale, yes=yes),
        progress=show_progress,
    )
    made, swept = sale.offer, sale.swept
    assert made.tx
    if as_json:
        rest = {"swept": list(map(as_facts, swept.sent)), "problems": swept.problems}
        print_json({**attrs.asdict(made), **rest})
        return
    say(f"Offered until {local_time(made.deadline)}: {transaction_link(config, made.ref, made.tx)}")
    report_sweep(swept.sent, swept.problems)
    say(f"The receiver runs: promus handover accept {made.ref}")
    say("Then run here: promus handover finish")


@handover.command()
@click.argument("ref")
@click.option("--name", help="What to call the agent on this host.")
@click.option("--from", "source_url", metavar="URL", help="An IPFS gateway that has the bundle.")
@click.option("--empty", is_flag=True, help="Claim a transferred token with none of its memory.")
@recovery_code_option("The one that `request` showed, if it showed one.")
@_network_options
@yes_option
@json_option
@run_async
async def accept(
    ref: str,
    name: str | None,
    source_url: str | None,
    empty: bool,
    recovery_code: str | None,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """As the receiver, review what is offered and take the agent under all-new keys."""
    settings = network_settings(network, chain_id, rpc_url)

    async def attempt(code: str | None) -> Accepted:
        return await accept_handover(
            ref,
            name=name,
            source_url=source_url,
            empty=empty,
            settings=settings,
            recovery_code=code,
            review=partial(_review_arrival, yes=yes),
            approve=terminal_approver(),
            progress=show_progress,
        )

    accepted, new_code = await with_recovery_if_needed(attempt, recovery_code, yes=yes)
    config = accepted.config
    if as_json:
        facts = attrs.asdict(accepted, filter=lambda field, _: field.name != "config")
        print_json({**agent_facts(config), **facts, "recovery_code": new_code})
        return
    report_agent(config, as_json=False)
    report_sweep((), accepted.problems)
    assert config.identity
    if accepted.tx:
        say(f"\nThe agent is yours: {transaction_link(config, config.identity.ref, accepted.tx)}")
    else:
        say("\nThe agent was yours already.")
    if accepted.quarantine:
        say(f"The files that the scan flagged are kept out of memory, in {accepted.quarantine}.")


@handover.command()
@click.argument("ref", required=False)
@_network_options
@never_asks
@json_option
@run_async
async def cancel(
    ref: str | None, network: str | None, chain_id: int | None, rpc_url: str | None, as_json: bool
) -> None:
    """End the offer on this agent or on REF, as either party."""
    transaction = await cancel_handover(ref, settings=network_settings(network, chain_id, rpc_url))
    if as_json:
        print_json({"tx": transaction})
    elif transaction:
        say(f"The offer is cancelled: {transaction}")
        say("The receiver can still read what was offered. `promus topup` refills a swept wallet.")
    else:
        say("There is no offer to cancel.")


@handover.command()
@token_option
@never_asks
@json_option
@run_async
async def finish(tokens: tuple[str, ...], as_json: bool) -> None:
    """As the seller, empty the old wallet, and keep your notes in an agent with no token."""
    config, swept = await finish_handover(Config.load(), tokens=tokens)
    if as_json:
        sent = list(map(as_facts, swept.sent))
        print_json({"name": config.name, "swept": sent, "problems": swept.problems})
        return
    report_sweep(swept.sent, swept.problems)
    say(f"{config.name!r} no longer has a token. Your notes stay in {config.folder.memory}.")
    remark("That is now their only copy: `promus export` makes another.")


async def _review_sale(sale: Sale, *, yes: bool) -> None:
    made = sale.offer
    _list_files("These files will travel, as they are now:", made.files)
    for path in made.left_out:
        remark(f"Left out, as a conflict copy: {path}")
    remark("Your own notes, the log, sessions, settings, history and all keys stay here.")
    held = " and ".join([format_ether(sale.balance_wei), *(f"any {t}" for t in sale.tokens)])
    if sale.sweeps:
        remark(f"The wallet's {held} will go to {made.seller}. The agent then cannot sync.")
    elif sale.balance_wei:
        remark(f"The wallet keeps its {held}, until `promus handover finish` sends it to you.")
    for objection in sale.objections:
        remark(f"Overruled: {objection}")
    if made.gateway:
        remark(f"The offer names the gateway {made.gateway}, for all to see.")
    elif not made.reachable:
        remark("The bundle is stored on this machine. A receiver elsewhere may need --gateway.")
    remark("The receiver can read the files at once, and take the token without paying.")
    confirm(f"Offer {made.ref} to {made.receiver}?", yes=yes)


async def _review_arrival(arrival: Arrival, *, yes: bool) -> None:
    if arrival.seller:
        _list_files(f"{arrival.seller} offers these files:", arrival.files)
        remark(f"Until you answer, you can read them in {arrival.folder}.")
        remark("They will steer your agent, and the scan catches only crude tricks.")
    else:
        remark("The agent starts with no memory, and can no longer be offered its old one.")
    gas_money = format_ether(arrival.gas_money_wei)
    confirm(f"Take {arrival.ref} on {arrival.network}, and send it {gas_money} for gas?", yes=yes)


def _list_files(title: str, files: Sequence[TravellingFile]) -> None:
    remark(title)
    for file in files:
        kind = ", executable" if file.executable else ""
        remark(f"  {file.path} ({file.size:,} bytes{kind})")
        if file.threat:
            remark(f"    Will be kept out of memory. At {file.threat}.")
