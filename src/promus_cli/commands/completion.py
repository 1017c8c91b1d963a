import click
from click.shell_completion import get_completion_class

from promus_cli.options import json_option, never_asks
from promus_cli.terminal import print_json, say


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
@never_asks
@click.pass_context
def completion(ctx: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    bash, zsh:  eval "$(promus completion bash)"   in ~/.bashrc, or likewise in ~/.zshrc
    fish:       promus completion fish > ~/.config/fish/completions/promus.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(ctx.find_root().command, {}, "promus", "_PROMUS_COMPLETE").source()
    if as_json:
        print_json({"shell": shell, "script": script})
    else:
        say(script)
