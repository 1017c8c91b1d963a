"""`promus mcp`."""

from pathlib import Path

import attrs
import click

from promus_cli.options import json_option, never_asks, yes_option
from promus_cli.terminal import is_interactive, print_json, print_table, printable, remark, say
from promus_core import Config
from promus_core.config import suggestion
from promus_plugin_system import McpServer
from promus_plugin_system.mcp_servers import (
    add_server,
    anchored,
    describe,
    find_claude_code_servers,
    list_servers,
    remove_server,
)

_network_option = click.option(
    "--network", is_flag=True, help="Give the sandbox the network, and this machine's ports."
)


@click.group()
def mcp() -> None:
    """Add, list and remove MCP servers."""


@mcp.command()
@click.argument("name")
@click.argument("target", nargs=-1, required=True)
@click.option("--env", "-e", multiple=True, metavar="NAME=VALUE", help="A variable for a program.")
@click.option("--header", "-H", multiple=True, metavar="'NAME: VALUE'", help="A header for a URL.")
@_network_option
@click.option("--trusted", is_flag=True, help="No sandbox: it can read the agent's keys.")
@click.option("--shared", is_flag=True, help="Let guests and peers with the MCP tools use it.")
@json_option
@never_asks
def add(
    name: str,
    target: tuple[str, ...],
    env: tuple[str, ...],
    header: tuple[str, ...],
    network: bool,
    trusted: bool,
    shared: bool,
    as_json: bool,
) -> None:
    """Approve a server. TARGET is its URL, or `--` and then its command."""
    is_url = "://" in target[0]
    server = McpServer(
        url=target[0] if is_url else None,
        command=None if is_url else target[0],
        args=target[1:],
        env=_pairs(env, "=", "--env"),
        headers=_pairs(header, ":", "--header"),
        network=network,
        trusted=trusted,
        shared=shared,
    )
    server = anchored(server, Path.cwd())
    config = add_server(Config.load(), name, server)
    _warn_if_disabled(config)
    if as_json:
        print_json({"name": name, **attrs.asdict(list_servers(config)[name])})
    else:
        say(f"Added {name}: {describe(server)}")


@mcp.command("list")
@json_option
@never_asks
def list_(as_json: bool) -> None:
    """List the approved servers."""
    servers = list_servers(Config.load())
    if as_json:
        print_json({"servers": [{"name": name, **attrs.asdict(s)} for name, s in servers.items()]})
    elif servers:
        print_table((name, describe(server)) for name, server in servers.items())
    else:
        remark("No MCP servers yet. Use `promus mcp add` or `promus mcp import`.")


@mcp.command()
@click.argument("name")
@json_option
@never_asks
def remove(name: str, as_json: bool) -> None:
    """Remove a server, and the secrets kept for it."""
    remove_server(Config.load(), name)
    if as_json:
        print_json({"removed": name})
    else:
        say(f"Removed {name}.")


@mcp.command("import")
@click.argument("names", nargs=-1)
@_network_option
@json_option
@yes_option
def import_(names: tuple[str, ...], network: bool, as_json: bool, yes: bool) -> None:
    """Approve Claude Code's servers one by one: all of them, or those named."""
    config, found = Config.load(), find_claude_code_servers(Path.cwd())
    for problem in found.problems:
        remark(problem)
    for name in set(names) - found.servers.keys():
        raise click.UsageError(f"Claude Code has no {name!r}. {suggestion(name, found.servers)}")
    known = list_servers(config)
    offered = {
        name: attrs.evolve(server, network=network and not server.url)
        for name, server in found.servers.items()
        if name not in known and (name in names or not names)
    }
    if offered and not (yes or is_interactive()):
        for name, server in offered.items():
            remark(f"{name}: {describe(server)}")
        raise click.UsageError("There is no terminal to ask. Pass --yes to approve these servers.")
    imported = []
    for name, server in offered.items():
        remark(f"{name}: {describe(server)}")
        if yes or click.confirm(printable(f"Let the agent use {name}?"), err=True):
            config = add_server(config, name, server)
            imported.append(name)
    _warn_if_disabled(config)
    if as_json:
        print_json({"imported": imported, "problems": found.problems})
    else:
        say(f"Imported {', '.join(imported)}." if imported else "Nothing new was imported.")


def _pairs(items: tuple[str, ...], separator: str, option: str) -> dict[str, str]:
    parts = [item.partition(separator) for item in items]
    if not all(name.strip() and found for name, found, _ in parts):
        raise click.BadParameter(f"Write it as NAME{separator}VALUE.", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in parts}


def _warn_if_disabled(config: Config) -> None:
    if "system" not in config.plugins:
        remark("Servers are used only once you run `promus plugins enable system`.")
