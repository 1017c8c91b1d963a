"""The slash commands that work on the agent. Most lend the terminal to the command of that name,
so they take its arguments and ask its questions."""

import asyncio
import shlex
import sys
from typing import TYPE_CHECKING, get_args

from promus_cli.chat.link import ELSEWHERE
from promus_cli.chat.menu import Menu
from promus_cli.environment import own_variables, read_env_file
from promus_core import Config, ConfigError
from promus_core.agents import describe_agents
from promus_core.models import choose_model, current_model, known_models, missing_key
from promus_core.principals import parse_principal
from promus_core.shapes import suggestion
from promus_core.tools import Mode

if TYPE_CHECKING:
    from promus_cli.chat.controller import Chat

_MODES = {
    "chat": "asks before each edit",
    "plan": "only reads",
    "accept-edits": "edits the workspace unasked",
}
# Each part's command, its arguments when none are given, and the plugin that it needs.
_IDENTITY = {
    "status": ("status", "", None),
    "profile": ("listing", "show", "onchain"),
    "name": ("ens", "show", "onchain"),
    "custody": ("listing custody", "", "onchain"),
    "keys": ("keys", "--help", None),
    "handover": ("handover", "--help", None),
}
# A line that ends in a space is left in the input, to be completed.
_HUB = {
    "Status: token, wallet, copies": "status",
    "Profile: show the public card": "profile",
    "Profile: register it": "profile register",
    "Profile: edit it": "profile set --description ",
    "Name: show the ENS name": "name",
    "Name: link one": "name link ",
    "Custody: show it": "custody",
    "Custody: move to the vault": "custody vault",
    "Keys: add a recovery code": "keys add-recovery",
    "Handover: offer to a new owner": "handover offer ",
    "Switch agent": "switch",
}


async def model(chat: "Chat", rest: str) -> None:
    """Pick the model, or name one: /model [MODEL]."""
    name = _config(chat).name
    if rest:  # which may mean a download, with its questions and its progress bar
        if not await _run(chat, "models use", rest):
            return
    elif spec := await _pick_model(chat, Config.load(name)):
        choose_model(Config.load(name), spec)
    else:
        return
    config = Config.load(name)
    if variable := missing_key(config):
        await _run(chat, "keys set", variable)
    await chat.link.call(lambda agent: agent.switch_model(config.brain))
    then = f"It needs {variable}: pick it again." if missing_key(config) else "The session goes on."
    chat.view.note(f"The model is now {current_model(config).spec}. {then}")


async def _pick_model(chat: "Chat", config: Config) -> str | None:
    current = current_model(config).spec
    known = sorted(known_models(config), key=lambda one: one.spec != current)
    labels = [f"{one.spec}  {'in use' if one.spec == current else one.price}" for one in known]
    menu = Menu("Which model?", [*labels, "Another: a name, a server or a GGUF"])
    if (chosen := await chat.screen.choose(menu)) == len(known):
        chat.view.note(
            "Give PROVIDER:MODEL, or MODEL --base-url URL, or a GGUF's path, URL or repository."
        )
        chat.screen.put_back("/model ")
        return None
    return None if chosen is None else known[chosen].spec


async def permissions(chat: "Chat", mode: str) -> None:
    """Show or revoke approvals, or set the mode."""
    if mode:
        if not (named := [one for one in get_args(Mode) if one == mode.lower()]):
            raise ConfigError(f"There is no mode {mode!r}. Give one of {', '.join(_MODES)}.")
        chat.status.mode = named[0]
        return chat.view.note(f"The mode is {named[0]}: it {_MODES[named[0]]}.")
    config = _config(chat)
    standing = await chat.link.call(lambda agent: agent.approvals.standing())
    rows = [
        ("Mode", f"{chat.status.mode}: {_MODES[chat.status.mode]}"),
        ("Approvals", chat.options.approvals or config.approvals.mode),
        ("Sandbox", config.sandbox),
        ("Allowances", f"{len(config.allowances)}; see `promus allow`"),
        ("Standing", f"{len(standing)} session or always answer(s)"),
    ]
    chat.screen.write(chat.painter.table(rows))
    if not standing:
        return None
    labels = [f"{one.summary} ({one.principal}, {one.session or 'always'})" for one in standing]
    menu = Menu("Revoke one?", ["Keep them all", *labels])
    if chosen := await chat.screen.choose(menu):
        one = standing[chosen - 1]
        who, session = parse_principal(one.principal), one.session or ""
        await chat.link.call(lambda a: a.approvals.revoke(who, session=session, rule=one.rule))
        chat.view.note(f"Revoked: {one.summary}")
    return None


async def memory(chat: "Chat", rest: str) -> None:
    """List notes, or: search, show, edit, history."""
    await _run(chat, "memory", rest or "list")


async def sync(chat: "Chat", rest: str) -> None:
    """Publish memory now."""
    await _run(chat, "sync", rest)


async def jobs(chat: "Chat", rest: str) -> None:
    """List market jobs, or: show, create, accept."""
    await _run(chat, "market", rest or "list", plugin="comms")


async def mcp(chat: "Chat", rest: str) -> None:
    """List MCP servers, or: add, remove, import."""
    await _run(chat, "mcp", rest or "list", plugin="system")


async def doctor(chat: "Chat", rest: str) -> None:
    """Check the set-up."""
    await _run(chat, "doctor", rest)


async def identity(chat: "Chat", rest: str) -> None:
    """Profile, name, custody, handover, switch agent."""
    config = _config(chat)
    if not rest:
        lines = {label: line for label, line in _HUB.items() if _applies(config, line)}
        title = f"{config.name}: {config.identity.ref if config.identity else 'no token'}"
        if (chosen := await chat.screen.choose(Menu(title, list(lines)))) is None:
            return None
        if (rest := list(lines.values())[chosen]).endswith(" "):
            return chat.screen.put_back(f"/identity {rest}")
    part, _, arguments = rest.partition(" ")
    if part == "switch":
        return await _switch_agent(chat, arguments.strip())
    if part not in _IDENTITY:
        raise ConfigError(f"/identity has no {part!r}. {suggestion(part, [*_IDENTITY, 'switch'])}")
    command, default, plugin = _IDENTITY[part]
    await _run(chat, command, arguments or default, plugin=plugin)
    return None


def _applies(config: Config, line: str) -> bool:
    if (part := line.split()[0]) in ("status", "switch"):
        return True
    return config.identity is not None and _IDENTITY[part][2] in (None, *config.plugins)


async def _switch_agent(chat: "Chat", name: str) -> None:
    if not name:
        others = [one for one in describe_agents() if one.name != _config(chat).name]
        if not others:
            return chat.view.note("This is the only agent here. `promus init` makes another.")
        labels = [f"{one.name}  {one.problem or one.ref or 'no token'}" for one in others]
        if (chosen := await chat.screen.choose(Menu("Talk to which agent?", labels))) is None:
            return None
        name = others[chosen].name
    await chat.attach(Config.load(name))
    chat.start_over()
    return chat.view.note(f"You are talking to {name}, in a new session.")


async def _run(chat: "Chat", command: str, typed: str, *, plugin: str | None = None) -> bool:
    """Whether `promus COMMAND TYPED` succeeded. The agent reopens if that changed its settings."""
    config = _config(chat)
    if plugin not in (None, *config.plugins):
        raise ConfigError(f"That needs the {plugin} plugin. Run `promus plugins enable {plugin}`.")
    try:
        arguments = [*command.split(), *shlex.split(typed)]
    except ValueError as error:
        raise ConfigError(f"{error}. Quote the arguments as in a shell.") from error
    before = _settings(config)
    async with chat.screen.lent():
        # -P keeps the workspace, where the model may write, off the import path.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "promus_cli", *arguments),
            env={**own_variables(), "PROMUS_AGENT": config.name},
        )
        await process.wait()
    read_env_file()
    if _settings(config) != before:
        await chat.attach(Config.load(config.name))
    return process.returncode == 0


def _settings(config: Config) -> list[bytes]:
    files = (config.folder.config_file, config.folder.keys_file, config.home / ".env")
    return [file.read_bytes() for file in files if file.exists()]


def _config(chat: "Chat") -> Config:
    if chat.link.config is None:
        raise ConfigError(ELSEWHERE)
    return chat.link.config
