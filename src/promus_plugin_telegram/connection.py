"""Connects an agent to a bot, reports on the connection, and ends it."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import attrs
import tomlkit
from telegram.error import TelegramError

from promus_core import (
    Config,
    ConfigError,
    Finding,
    PluginContext,
    PromusError,
    Runtime,
    disable_plugin,
    enable_plugin,
    list_agents,
)
from promus_core.active_host import was_active
from promus_core.config import structure
from promus_core.config_file import edit_config
from promus_core.events import EventQueue, Health
from promus_core.pairing import Paired, Pairing, PairingRequest
from promus_core.presence import is_held
from promus_core.state import State
from promus_plugin_telegram.api import Api, TelegramUnavailable, explain, read_token
from promus_plugin_telegram.commands import MENU
from promus_plugin_telegram.plugin import Link
from promus_plugin_telegram.records import Records, session_of
from promus_plugin_telegram.settings import NAME, Settings


@attrs.frozen
class Connection:
    """The agent reads the token from the environment variable `variable`."""

    config: Config
    bot: str
    variable: str


@attrs.frozen(kw_only=True)
class BridgeStatus:
    """It is healthy if there is no `problem`."""

    enabled: bool
    bot: str | None = None
    listening: bool = False
    problem: str | None = None
    paired: tuple[Paired, ...] = ()
    waiting: tuple[PairingRequest, ...] = ()


def settings_of(config: Config) -> Settings:
    """Whether or not the plugin is on. A second agent in one home gets a variable of its own."""
    settings = _stored_settings(config)
    if settings.token_variable not in _variables_of_others(config):
        return settings
    own = f"TELEGRAM_{re.sub(r'[^A-Z0-9]', '_', config.name.upper())}_TOKEN"
    return settings if NAME in config.plugins else attrs.evolve(settings, token_variable=own)


async def connect(
    config: Config,
    token: str,
    *,
    operator: int | None = None,
    api_url: str | None = None,
    replace_webhook: bool = False,
) -> Connection:
    """Check the token, give the bot its menu, and enable the plugin. The caller keeps the token.

    Args:
        operator: The number of the operator's Telegram account, who then needs no pairing code.
        replace_webhook: Whether to take the bot from a program that has set a webhook.
    """
    settings = settings_of(config)
    settings = attrs.evolve(settings, api_url=api_url or settings.api_url)
    async with _api(settings, token) as api:
        for variable, agent in _variables_of_others(config).items():
            if os.environ.get(variable, "").startswith(f"{api.bot_id}:"):
                raise ConfigError(f"The agent {agent} uses that bot. Ask @BotFather for another.")
        bot = (await api.bot.get_me()).name
        if (await api.bot.get_webhook_info()).url:
            if not replace_webhook:
                raise ConfigError(
                    f"{bot} sends its updates to another program's webhook. "
                    "Use another bot, or pass --replace-webhook."
                )
            await api.bot.delete_webhook()
        await api.bot.set_my_commands(list(MENU.items()))
    config = enable_plugin(_store_settings(config, settings), NAME)
    if operator is not None:
        async with Runtime(config, plugins=(), auto_sync=False) as running:
            running.require(Pairing).admit(NAME, str(operator), "operator")
    return Connection(config, bot, settings.token_variable)


async def disconnect(config: Config) -> Config:
    """Switch the plugin off, revoke its users and drop their waiting messages. Sessions stay."""
    async with Runtime(config, plugins=[NAME], auto_sync=False) as agent:
        pairing = agent.require(Pairing)
        for paired in pairing.admitted(NAME):
            if paired.identity.isdecimal():
                agent.require(EventQueue).drop((paired.principal, session_of(int(paired.identity))))
            pairing.revoke(NAME, paired.identity)
        for request in pairing.waiting(NAME):
            pairing.revoke(NAME, request.identity)
        agent.require(Records).clear()
    return disable_plugin(config, NAME)


async def read_status(config: Config) -> BridgeStatus:
    """It never polls, so it does not disturb a running gateway."""
    if NAME not in config.plugins:
        return BridgeStatus(enabled=False, problem="It is off. Run `promus telegram setup`.")
    async with Runtime(config, plugins=[NAME], auto_sync=False) as agent:
        return await _status(agent.require(Link).ctx)


async def check(ctx: PluginContext) -> Finding:
    status = await _status(ctx)
    if status.problem:
        return Finding("The Telegram bridge is not working.", status.problem)
    return Finding(f"{status.bot} is listening, with {len(status.paired)} paired.")


async def _status(ctx: PluginContext) -> BridgeStatus:
    pairing, bot, problems = ctx.require(Pairing), None, []
    try:
        async with _api(ctx.settings, read_token(ctx)) as api:
            bot = (await api.bot.get_me()).name
    except PromusError as error:
        problems.append(str(error))
    ours = [each for each in ctx.require(Health).listeners() if each.listener == f"{NAME}.bot"]
    if not is_held(ctx.config.folder.locks / "serve"):
        ours = []
        problems.append("The gateway is not running. Run `promus gateway start`.")
    elif not was_active(ctx.require(State)):
        ours = []
        problems.append("This is not the active host. Run `promus takeover`.")
    elif not ours:
        problems.append("The gateway started without the bridge. Run `promus gateway restart`.")
    problems += [each.problem for each in ours if each.problem]
    if not any(each.role == "operator" for each in pairing.admitted(NAME)):
        problems.append(
            "No operator is paired, so alerts and approvals reach nobody. Write to the bot, "
            "then run `promus pairing approve CODE --operator`."
        )
    return BridgeStatus(
        enabled=True,
        bot=bot,
        listening=any(each.healthy for each in ours),
        problem=next(iter(problems), None),
        paired=tuple(pairing.admitted(NAME)),
        waiting=tuple(pairing.waiting(NAME)),
    )


@asynccontextmanager
async def _api(settings: Settings, token: str) -> AsyncIterator[Api]:
    async with aclosing(Api(settings, token)) as api:
        try:
            yield api
        except TelegramError as error:
            raise TelegramUnavailable(explain(error)) from None


def _stored_settings(config: Config) -> Settings:
    section = config.plugin.get(NAME, {})
    return structure(section, Settings, config.folder.config_file, f"plugin.{NAME}.")


def _store_settings(config: Config, settings: Settings) -> Config:
    changed = attrs.asdict(settings).items() - attrs.asdict(_stored_settings(config)).items()

    def change(document: tomlkit.TOMLDocument) -> None:
        plugins = document.setdefault("plugin", tomlkit.table(is_super_table=True))
        plugins.setdefault(NAME, tomlkit.table()).update(sorted(changed))

    return edit_config(config, change) if changed else config


def _variables_of_others(config: Config) -> dict[str, str]:
    """The token's variable for each other agent in this home that has the bridge on."""
    found = {}
    for name in set(list_agents(config.home)) - {config.name}:
        with suppress(ConfigError):
            if NAME in (other := Config.load(name, home=config.home)).plugins:
                found[_stored_settings(other).token_variable] = name
    return found
