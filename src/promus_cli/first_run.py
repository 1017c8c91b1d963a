"""What `promus` asks before the first chat."""

import click

from promus_cli.commands.init import init
from promus_cli.commands.keys import set_ as set_key
from promus_cli.commands.models import use as use_model
from promus_cli.environment import read_env_file
from promus_cli.terminal import remark, say
from promus_core import Config, PromusError
from promus_core.models import PROVIDERS, Provider, choose_model, missing_key


def walk_through(ctx: click.Context) -> None:
    say("Welcome to Promus. First, an agent.")
    remark("Enter takes each default. The devnet runs here, and costs nothing.")
    remark("To bring one back instead: Ctrl-C, then `promus restore REF`.\n")
    ctx.invoke(init, store_api_key=False)
    config = _choose_model(Config.load())
    variable = missing_key(config)
    if variable and click.confirm(f"Enter your {variable} now?", default=True, err=True):
        ctx.invoke(set_key, name=variable)
        read_env_file()
    say()


def _choose_model(config: Config) -> Config:
    providers = list(PROVIDERS.values())
    say("\nNow its model. /model changes it later.")
    for number, provider in enumerate(providers, 1):
        say(f"  {number}  {provider.title}")
    while True:
        number = click.prompt("Provider", 1, type=click.IntRange(1, len(providers)), err=True)
        try:
            return _choose_from(config, providers[number - 1])
        except PromusError as error:
            remark(str(error))


def _choose_from(config: Config, provider: Provider) -> Config:
    if provider.name == "local":
        place = click.prompt("Its path, URL or Hugging Face repository", err=True)
        click.get_current_context().invoke(use_model, spec=place)
        return Config.load()
    address = None
    if provider.name == "compatible":
        address = click.prompt("Its address", "http://127.0.0.1:11434/v1", err=True).strip()
    if provider.models:
        remark(", ".join(provider.models))
    model = click.prompt("Model", next(iter(provider.models), None), err=True)
    return choose_model(config, f"{provider.name}:{model}", base_url=address)
