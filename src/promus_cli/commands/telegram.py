import asyncio
import os

import attrs
import click
import dotenv

from promus_cli import daemon
from promus_cli.environment import env_file, is_stored, own_variables, store_secret
from promus_cli.options import json_option, never_asks, run_async, yes_option
from promus_cli.terminal import (
    confirm,
    is_interactive,
    print_json,
    print_table,
    read_piped_text,
    remark,
    say,
)
from promus_core import Config
from promus_core.gateway import GatewayFolder
from promus_plugin_telegram import connection
from promus_plugin_telegram.api import clean_token


@click.group()
def telegram() -> None:
    """Set up, check or remove the Telegram bridge."""


@telegram.command()
@click.option(
    "--operator",
    type=click.IntRange(1, 2**52),
    metavar="USER_ID",
    help="The number of your own Telegram account. Without it, you pair by a code.",
)
@click.option("--api-url", help="A Bot API server of your own.")
@click.option("--replace-webhook", is_flag=True, help="Take the bot from a program that uses one.")
@click.option("--start/--no-start", default=None, help="Start the gateway. --yes does too.")
@yes_option
@json_option
def setup(
    operator: int | None,
    api_url: str | None,
    replace_webhook: bool,
    start: bool | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Connect a bot that you made with @BotFather, and enable the plugin.

    Its token is asked for, read from a pipe, or taken from TELEGRAM_BOT_TOKEN. It is kept in the
    home's .env, which only you can read.
    """
    config = Config.load()
    token = _read_token(connection.settings_of(config).token_variable, yes=yes)
    made = asyncio.run(
        connection.connect(
            config, token, operator=operator, api_url=api_url, replace_webhook=replace_webhook
        )
    )
    store_secret(made.variable, token)
    if own_variables().get(made.variable, token) != token:
        remark(f"This shell has another {made.variable}, which wins over the stored one. Unset it.")
    if not as_json:
        say(f"Connected {made.bot}. Its token is in {env_file()}.")
    if not GatewayFolder(config).is_running and _wants_gateway(start, yes=yes):
        daemon.start(made.config, None)
    is_running = GatewayFolder(config).is_running
    if as_json:
        print_json({"bot": made.bot, "variable": made.variable, "gateway": is_running})
        return
    if not is_running:
        say("It answers once you run `promus gateway start`.")
    if operator:
        say(f"Send /start to {made.bot}, or Telegram will not let it write to you.")
    else:
        say(f"Write to {made.bot} for a code, then run `promus pairing approve CODE --operator`.")


@telegram.command()
@json_option
@never_asks
@run_async
async def status(as_json: bool) -> None:
    """Show the bot, whether it is getting through, and who is paired."""
    found = await connection.read_status(Config.load())
    if as_json:
        print_json({"healthy": found.problem is None} | attrs.asdict(found))
        return
    print_table(
        [
            ("Bot", found.bot or "-"),
            ("Health", f"unhealthy: {found.problem}" if found.problem else "healthy"),
            *((each.role.capitalize(), f"{each.identity} {each.label}") for each in found.paired),
            *(("Waiting", f"{each.identity} {each.label}") for each in found.waiting),
        ]
    )


@telegram.command()
@yes_option
@json_option
def remove(yes: bool, as_json: bool) -> None:
    """Switch the bridge off, revoke its users and forget the token. Conversations are kept."""
    config = Config.load()
    confirm("Remove the bridge, its paired users and its token?", yes=yes)
    config = asyncio.run(connection.disconnect(config))
    if is_stored(variable := connection.settings_of(config).token_variable):
        dotenv.unset_key(env_file(), variable)
    if as_json:
        print_json({"enabled": False})
    else:
        say("Removed. The token stays valid until you revoke it with @BotFather.")


def _read_token(variable: str, *, yes: bool) -> str:
    """What is typed or piped wins, so that a revoked token can be replaced."""
    known, given = os.environ.get(variable, ""), ""
    if not is_interactive():
        given = read_piped_text()
    elif not (known and yes):
        remark("In Telegram, send /newbot to @BotFather, which gives you a token.")
        label = "Bot token (Enter keeps the present one)" if known else "Bot token"
        given = click.prompt(label, default="", show_default=False, hide_input=True, err=True)
    if not (token := given.strip().removeprefix(f"{variable}=") or known):
        raise click.UsageError(f"There is no token. Pipe it in, or set {variable}.")
    return clean_token(token)


def _wants_gateway(start: bool | None, *, yes: bool) -> bool:
    if start is not None:
        return start
    return yes or (is_interactive() and click.confirm("Start the gateway?", True, err=True))
