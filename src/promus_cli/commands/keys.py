import re

import click

from promus_cli.api_keys import keep_api_key
from promus_cli.approver import terminal_approver
from promus_cli.environment import env_file
from promus_cli.keeping import (
    recovery_code_option,
    report_sweep,
    show_recovery_code,
    token_option,
    transaction_link,
)
from promus_cli.networks import custom_network_options, network_settings
from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.paying import as_facts
from promus_cli.terminal import (
    confirm,
    is_interactive,
    print_json,
    printable,
    read_piped_text,
    remark,
    say,
    show_progress,
)
from promus_core import Config
from promus_core.chain import format_ether
from promus_core.keys import Recovery, Rotation, add_recovery_code, rotate_keys, sweep_old_wallets

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{0,47}")
_NEVER_STORED = ("PROMUS_OPERATOR_KEY", "PROMUS_OPERATOR_PASSWORD")


@click.group()
def keys() -> None:
    """Add a recovery code, replace the agent's keys, or store an API key."""


@keys.command("add-recovery")
@yes_option
@json_option
@run_async
async def add_recovery(yes: bool, as_json: bool) -> None:
    """Make a code that restores the agent with no wallet. It replaces any earlier one."""

    async def review(recovery: Recovery) -> None:
        if recovery.replaces:
            remark("If the earlier code has leaked, run `promus keys rotate` after this.")
        show_recovery_code(recovery.code, yes=yes)

    config = Config.load()
    added = await add_recovery_code(config, review=review)
    assert added.tx
    if as_json:
        print_json({"ref": added.ref, "code": added.code, "tx": added.tx})
    else:
        say(f"The code is in force: {transaction_link(config, added.ref, added.tx)}")
        say(f"To use it: promus restore {added.ref} --recovery-code CODE")


@keys.command()
@click.argument("ref", required=False)
@click.option(
    "--from",
    "version",
    type=int,
    metavar="SNAPSHOT",
    help="Go back to this version, as `promus memory history` numbers them.",
)
@click.option("--name", help="What the agent is called on this host.")
@token_option
@recovery_code_option("Unlocks the old keys, if this host lacks them.")
@click.option("--network", help="A name for REF's chain, if it is not a built-in one.")
@custom_network_options
@yes_option
@json_option
@run_async
async def rotate(
    ref: str | None,
    version: int | None,
    name: str | None,
    tokens: tuple[str, ...],
    recovery_code: str | None,
    network: str | None,
    chain_id: int | None,
    rpc_url: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Replace every key of the agent, and sweep its old wallet into the new one.

    After a theft, run this on a clean machine. Give REF if the agent is not there yet.
    """

    async def review(plan: Rotation) -> None:
        if plan.version < plan.newest:
            remark(f"Memory goes back from version {plan.newest} to version {plan.version}.")
        if plan.seen < plan.version:
            remark(
                f"It keeps version {plan.version}, which this host has not seen. "
                "If a thief may have written it, name an earlier one with --from."
            )
        remark("The agent gets a new wallet address. Every other host stops until it is restored.")
        gas_money = format_ether(plan.gas_money_wei)
        confirm(f"Replace the keys of {plan.ref}, and send it {gas_money} for gas?", yes=yes)

    rotated = await rotate_keys(
        ref,
        version=version,
        name=name,
        tokens=tokens,
        settings=network_settings(network, chain_id, rpc_url),
        recovery_code=recovery_code,
        review=review,
        approve=terminal_approver(),
        progress=show_progress,
    )
    identity = rotated.config.identity
    assert identity
    if as_json:
        facts = {"ref": identity.ref, "agent": identity.agent, "version": rotated.version}
        swept = list(map(as_facts, rotated.swept))
        print_json({**facts, "tx": rotated.tx, "swept": swept, "problems": rotated.problems})
        return
    say(f"The keys are replaced: {transaction_link(rotated.config, identity.ref, rotated.tx)}")
    say(f"The agent's wallet is now {identity.agent}.")
    report_sweep(rotated.swept, rotated.problems)
    say("Restart the agent if it is running, and change any API key that a stolen host held.")


@keys.command()
@token_option
@never_asks
@json_option
@run_async
async def sweep(tokens: tuple[str, ...], as_json: bool) -> None:
    """Move whatever has reached the agent's old wallets to its present one."""
    swept = await sweep_old_wallets(Config.load(), tokens=tokens)
    if swept.problems:
        for sent in swept.sent:
            remark(f"Swept in {sent.receipt.hash}: {sent.action.summary}")
        raise click.ClickException(printable(" ".join(swept.problems)))
    if as_json:
        print_json({"swept": list(map(as_facts, swept.sent))})
    elif swept.sent:
        report_sweep(swept.sent, ())
    else:
        say("The old wallets hold nothing to sweep.")


@keys.command("set")
@click.argument("name", default="ANTHROPIC_API_KEY")
@click.option("--keyring/--file", "in_keyring", default=None, help="Choose where it is kept.")
@never_asks
@json_option
def set_(name: str, in_keyring: bool | None, as_json: bool) -> None:
    """Store an API key in the OS keyring, or else in the home's .env, which only you can read.

    NAME is its variable, ANTHROPIC_API_KEY by default. The key is asked for, or read from a pipe.
    """
    if not _VARIABLE.fullmatch(name):  # not echoed, since it may be the key itself
        raise click.UsageError("NAME is a variable in capitals. The key is asked for afterwards.")
    if name in _NEVER_STORED:
        raise click.ClickException(
            f"{name} does not belong on the agent's host. "
            "Use PROMUS_OPERATOR_WALLET=browser, or a keystore file whose password you type."
        )
    typed = click.prompt(name, hide_input=True, err=True) if is_interactive() else read_piped_text()
    value = typed.strip().removeprefix(f"{name}=").strip("'\"")
    if not (value and value.isprintable()):
        raise click.ClickException(f"The key must be one line of text. Give {name} again.")
    in_keyring = keep_api_key(name, value, in_keyring=in_keyring)
    if as_json:
        print_json(
            {"name": name, "keyring": in_keyring, "file": None if in_keyring else env_file()}
        )
    else:
        place = "the OS keyring" if in_keyring else env_file()
        say(f"{name} is stored in {place}. A variable of that name in your shell still wins.")
