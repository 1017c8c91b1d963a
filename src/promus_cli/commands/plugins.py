from pathlib import Path

import click

from promus_cli.options import json_option, never_asks
from promus_cli.scaffold import write_plugin
from promus_cli.terminal import print_json, print_table, remark, say
from promus_core import Config, disable_plugin, enable_plugin, list_agents, list_plugins
from promus_core.plugins import Plugins


@click.group()
def plugins() -> None:
    """List, enable, disable and create plugins."""


@plugins.command("list")
@json_option
@never_asks
def list_installed(as_json: bool) -> None:
    """List the installed plugins. Only the enabled ones are imported."""
    config = Config.load() if list_agents() else Config()
    found = list_plugins(config)
    commands = sorted(Plugins(config).commands())
    if as_json:
        print_json({"plugins": found, "commands": commands})
        return
    print_table(
        (p.name, "enabled" if p.enabled else "off", p.version or "-", p.problem or p.summary)
        for p in found
    )
    if commands:
        remark(f"Commands from plugins: {', '.join(commands)}")


@plugins.command()
@click.argument("name")
@json_option
@never_asks
def enable(name: str, as_json: bool) -> None:
    """Switch a plugin on. It runs with all of the agent's rights, so enable only what you trust."""
    _report(enable_plugin(Config.load(), name), f"Enabled {name}.", as_json)


@plugins.command()
@click.argument("name")
@json_option
@never_asks
def disable(name: str, as_json: bool) -> None:
    """Switch a plugin off. Its settings and state are kept."""
    _report(disable_plugin(Config.load(), name), f"Disabled {name}.", as_json)


@plugins.command()
@click.argument("name")
@click.option("--into", type=click.Path(path_type=Path), default=".", help="The parent folder.")
@json_option
@never_asks
def new(name: str, into: Path, as_json: bool) -> None:
    """Write the package for a new plugin, with a tool and its tests."""
    folder = write_plugin(name, into)
    if as_json:
        print_json({"folder": folder.absolute()})
    else:
        say(f"Wrote {folder}. Its README says how to test, install and publish it.")


def _report(config: Config, message: str, as_json: bool) -> None:
    if as_json:
        print_json({"enabled": config.plugins})
    else:
        say(message)
