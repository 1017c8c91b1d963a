"""The top-level command. It imports a subcommand only to run it, so that `--help` is instant."""

import importlib
import keyword
from typing import TYPE_CHECKING, Any, cast

import click

from promus_cli.catalog import COMMANDS
from promus_cli.deferred import defer_anthropic
from promus_cli.loading import load

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class _Promus(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        load("environment").prepare()
        if cmd_name in COMMANDS:
            name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
            return cast(click.Command, getattr(load(f"commands.{name}"), name))
        return cast(click.Command, load("plugin_commands").find(cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """From the catalog, where Click's own would import each command."""
        item = importlib.import_module("click.shell_completion").CompletionItem
        named = [
            item(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)
        ]
        return [*named, *click.Command.shell_complete(self, ctx, incomplete)]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            load("failures").report_if_expected(error)
            raise


def _print_version(ctx: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(f"promus {importlib.import_module('promus_core.version').__version__}")
        ctx.exit()


@click.group(
    "promus",
    cls=_Promus,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Enabled plugins may add commands: `promus plugins list` shows them.",
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and exit.",
)
@click.pass_context
def promus(ctx: click.Context) -> None:
    """AI agents that outlive their host. With no command, opens the chat."""
    if ctx.invoked_subcommand is None:
        chat = promus.get_command(ctx, "chat")
        assert chat is not None
        ctx.invoke(chat)


def main() -> None:
    defer_anthropic()
    promus(prog_name="promus")
