import math
import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import attrs
import click

from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.public import config_to_look_with, onchain_agent
from promus_cli.terminal import confirm, print_json, print_table, read_piped_text, remark, say
from promus_core.chain import from_hex, to_hex
from promus_core.devnet import open_chain
from promus_core.wallet import open_operator
from promus_plugin_onchain.pulse import Pulse, PulseError, SwapFailed, install_skills
from promus_plugin_onchain.pulse.commitments import (
    Commitment,
    Disclosure,
    Records,
    open_records,
    verify_disclosure,
)
from promus_plugin_onchain.pulse.swaps import SwapIntent, Trade
from promus_plugin_onchain.pulse.swaps import add_uniswap as add_uniswap_to

_HEX = re.compile(r"(?:0[xX])?((?:[0-9a-fA-F]{2})*)")
_LARGEST_DISCLOSURE = 1 << 20

id_argument = click.argument("id", type=click.IntRange(1))
network_option = click.option("--network", help="Where to look.  [default: the agent's]")
reason_option = click.option(
    "--reason", required=True, help="Why, or - to read it from stdin. It is stored encrypted."
)


@click.group()
def pulse() -> None:
    """Commit before acting, and read reputations."""


@pulse.command()
@click.option("--action", required=True, help="Its bytes in hex. They are public once revealed.")
@reason_option
@click.option("--delay", type=int, help="Seconds until the window opens.  [default: 30]")
@click.option("--window", type=int, help="Seconds for which it is open.  [default: 3600]")
@click.option("--hold", is_flag=True, help="Have the gateway reveal it late, not at once.")
@yes_option
@json_option
@run_async
async def commit(
    action: str,
    reason: str,
    delay: int | None,
    window: int | None,
    hold: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Commit to an action. Revealing it in its window earns 100 points, and not doing so -500."""
    if not (digits := _HEX.fullmatch(action.strip())):
        raise click.BadParameter("write two hex digits for each byte.", param_hint="--action")
    reason = _text(reason)
    async with _open(yes=yes) as service:
        own = service.commitments
        made = await own.commit(from_hex(digits[1]), reason, delay=delay, window=window, hold=hold)
        await _show(made, own.records, as_json)
    if not as_json:
        remark(f"Keep it with `promus pulse reveal {made.id} --wait`, or let the gateway do so.")


@pulse.command()
@id_argument
@click.option("--wait", is_flag=True, help="Wait for the window to open.")
@yes_option
@json_option
@run_async
async def reveal(id: int, wait: bool, yes: bool, as_json: bool) -> None:
    """Keep a commitment. For a swap, this gives the swap up. It is safe to repeat."""
    async with _open(yes=yes) as service:
        kept = await service.commitments.reveal(id, wait=math.inf if wait else 0)
        await _show(kept, service.commitments.records, as_json)


@pulse.command()
@id_argument
@network_option
@json_option
@never_asks
@run_async
async def status(id: int, network: str | None, as_json: bool) -> None:
    """Show any agent's commitment, and where its window stands."""
    async with open_chain(config_to_look_with(None), network) as chain:
        records = Records(chain)
        await _show(await records.get(id), records, as_json)


@pulse.command()
@click.argument("ref", required=False)
@click.option("--attester", help="Count only this address's commitments.")
@json_option
@never_asks
@run_async
async def score(ref: str | None, attester: str | None, as_json: bool) -> None:
    """Show the record of REF, or of this agent."""
    async with open_records(config_to_look_with(None), ref) as (records, agent):
        found = await records.score(agent, attester)
    if as_json:
        facts = attrs.asdict(found)
        print_json(facts.pop("tally") | facts)
        return
    say(str(found))
    if found.unpublished:
        remark(f"Its ERC-8004 listing lacks {found.unpublished} of these outcomes.")


@pulse.command()
@click.argument("id", type=click.IntRange(1), required=False)
@click.option("--of", "ref", help="List another agent's.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
@never_asks
@run_async
async def introspect(id: int | None, ref: str | None, limit: int, as_json: bool) -> None:
    """List the newest commitments, or show the action and transactions of one of the agent's."""
    if id is None:
        return await _list(ref, limit, as_json)
    if ref:
        raise click.UsageError("--of lists commitments. For one, use `promus pulse status ID`.")
    async with _open() as service:
        insight = await service.commitments.introspect(id)
        commitment, action = insight.commitment, insight.action
        swap = None
        if commitment.is_swap and action:
            with suppress(PulseError):  # it may name another venue
                swap = _swap_facts(SwapIntent.from_action(action))
        more = {"action": action, "swap": swap, "transactions": insight.transactions}
        await _show(commitment, service.commitments.records, as_json, **more)
    if not as_json:
        shown = swap or {"action": "unknown" if action is None else to_hex(action)}
        print_table([*shown.items(), *insight.transactions.items()])
    return None


@pulse.command()
@id_argument
@json_option
@never_asks
@run_async
async def disclose(id: int, as_json: bool) -> None:
    """Print one commitment's reasoning. With --json, in the form that `verify` checks."""
    async with _open() as service:
        disclosure = await service.commitments.disclose(id)
    if as_json:
        print_json(disclosure)
    else:
        say(disclosure.reasoning)
        remark("To prove it, give others the output of this command with --json.")


@pulse.command()
@click.argument("file", type=click.File("rb"))
@json_option
@never_asks
@run_async
async def verify(file: BinaryIO, as_json: bool) -> None:
    """Check a disclosure against the chain. It needs no agent."""
    disclosure = Disclosure.parse(file.read(_LARGEST_DISCLOSURE))
    commitment = await verify_disclosure(config_to_look_with(None), disclosure)
    if as_json:
        print_json(commitment.facts() | {"verified": True, "reasoning": disclosure.reasoning})
    else:
        say(
            f"Agent {commitment.token} on chain {disclosure.chain_id} fixed this reasoning when it "
            f"made commitment {commitment.id} ({commitment.attestation}, {commitment.state}):"
        )
        say("\n".join(f"  | {line}" for line in disclosure.reasoning.splitlines()))


@pulse.command()
@click.option("--sell", required=True, help="ETH, or a token's address.")
@click.option("--buy", required=True, help="Likewise.")
@click.option("--amount", required=True, help="Whole units to sell, such as 0.5.")
@reason_option
@click.option("--min-price", help="Units bought for each one sold, if above the config's floor.")
@yes_option
@json_option
@run_async
async def trade(
    sell: str, buy: str, amount: str, reason: str, min_price: str | None, yes: bool, as_json: bool
) -> None:
    """Quote, commit, wait for the window, and swap. Outside an allowance, it asks first."""
    reason = _text(reason)
    async with _open(yes=yes) as service:
        trading = service.trading.trade(sell, buy, amount, reason, min_price=min_price)
        await _show_trade(trading, yes, as_json)


@pulse.command()
@id_argument
@yes_option
@json_option
@run_async
async def retry(id: int, yes: bool, as_json: bool) -> None:
    """Send the swap of a commitment that is still open. It is safe to repeat."""
    async with _open(yes=yes) as service:
        await _show_trade(service.trading.retry(id), yes, as_json)


@pulse.command()
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True)
@yes_option
@json_option
@run_async
async def sweep(limit: int, yes: bool, as_json: bool) -> None:
    """Expire anyone's overdue commitments, this agent's too. The agent pays the gas."""
    async with _open(yes=yes) as service:
        swept = await service.sweeper.sweep(limit)
    if as_json:
        print_json(swept)
    else:
        say(f"Expired: {', '.join(map(str, swept.expired)) or 'none'}.")
        if swept.left:
            remark(f"{swept.left} more are overdue. Run it again.")


@pulse.command()
@yes_option
@json_option
@run_async
async def publish(yes: bool, as_json: bool) -> None:
    """Give the agent's ERC-8004 listing the outcomes that it lacks."""
    async with _open(yes=yes) as service:
        count = await service.commitments.publish()
    if as_json:
        print_json({"published": count})
    else:
        say(f"Outcomes published: {count}.")


@pulse.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite skills that were changed there.")
@json_option
@never_asks
def skills(folder: Path, replace: bool, as_json: bool) -> None:
    """Copy the skills that teach these commands into another runtime's skills FOLDER."""
    files = install_skills(folder.expanduser(), replace=replace)
    if as_json:
        print_json({"skills": files})
    else:
        say("\n".join(map(str, files)))


@pulse.command("add-uniswap")
@click.argument("folder", type=click.Path(path_type=Path))
@network_option
@yes_option
@json_option
@run_async
async def add_uniswap(folder: Path, network: str | None, yes: bool, as_json: bool) -> None:
    """Add Uniswap v4 and a gated pool of play money to a local chain.

    FOLDER is the node_modules of `npm install @uniswap/v4-core@1.0.2`.
    """
    config = config_to_look_with(None)
    async with open_chain(config, network) as chain, open_operator(config, chain) as operator:
        if chain.network.local and not chain.network.faucet:
            confirm(f"Put 50 of the operator's ETH on {chain.network.name} in a pool?", yes=yes)
        pool = await add_uniswap_to(chain, operator, folder.expanduser())
    found = {
        "pool_manager": pool.manager.address,
        "router": chain.contracts.router.address,
        "hook": pool.hook.address,
        "token": pool.token.address,
    }
    if as_json:
        print_json(found)
        return
    print_table(found.items())
    remark("To let the agent sell ETH there, add this to its config.toml:\n")
    say(f'[[plugin.onchain.pulse.pairs]]\nsell = "ETH"\nbuy = "{pool.token.address}"')
    say('min_price = "1900"')


@asynccontextmanager
async def _open(*, yes: bool = False) -> AsyncIterator[Pulse]:
    async with onchain_agent(yes=yes) as agent:
        yield agent.require(Pulse)


def _text(reason: str) -> str:
    return read_piped_text() if reason == "-" else reason


async def _show(commitment: Commitment, records: Records, as_json: bool, **more: object) -> None:
    now = await records.now()
    if as_json:
        print_json(commitment.facts(now) | more)
        return
    say(
        f"Commitment {commitment.id} of agent {commitment.token} is {_state(commitment, now)} "
        f"({commitment.attestation}). Its window is from {commitment.opens} to {commitment.closes}."
    )


async def _list(ref: str | None, limit: int, as_json: bool) -> None:
    async with open_records(config_to_look_with(None), ref) as (records, agent):
        found = [each async for each in records.history(agent.token, limit)]
        now = await records.now()
    if as_json:
        print_json({"ref": str(agent), "commitments": [each.facts(now) for each in found]})
    elif found:
        print_table((c.id, _state(c, now), f"closes {c.closes}", c.attestation) for c in found)
    else:
        say(f"{agent} has made no commitment.")


def _state(commitment: Commitment, now: float) -> str:
    if commitment.executed:
        return "revealed and executed"
    return "overdue" if commitment.is_overdue(now) else commitment.state


def _swap_facts(intent: SwapIntent) -> dict[str, object]:
    return attrs.asdict(intent) | {"amount": str(intent.amount), "min_out": str(intent.min_out)}


async def _show_trade(trading: Awaitable[Trade], yes: bool, as_json: bool) -> None:
    try:
        done = await trading
    except SwapFailed as failure:
        if as_json:  # the one failure that leaves something for a script to finish
            command = f"{failure.retry} --json{' --yes' if yes else ''}"
            facts = {"id": failure.id, "executed": False, "closes_at": failure.closes_at}
            print_json(facts | {"error": str(failure), "retry": command})
        raise
    if not as_json:
        say(str(done))
        return
    amounts = {"amount_in": str(done.amount_in), "amount_out": str(done.amount_out)}
    swap = {"sell": done.sell.key, "buy": done.buy.key, "tx": done.tx, "repeated": done.repeated}
    print_json(done.commitment.facts() | amounts | swap)
