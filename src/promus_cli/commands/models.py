from typing import Any

import attrs
import click

from promus_cli.options import F, json_option, never_asks, run_async, yes_option
from promus_cli.terminal import (
    confirm,
    is_interactive,
    print_json,
    print_table,
    remark,
    say,
    show_progress,
)
from promus_core import Config
from promus_core import models as sdk
from promus_core.config import list_agents


def _server_options(command: F) -> F:
    address = click.option("--base-url", metavar="URL", help="The server's address, up to /v1.")
    key = click.option("--api-key-env", metavar="NAME", help="The variable that holds its key.")
    return address(key(command))


@click.group(invoke_without_command=True)
@never_asks
@json_option
@click.pass_context
def models(ctx: click.Context, as_json: bool) -> None:
    """List and choose models."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_, as_json=as_json)


@models.command("list")
@click.argument("provider", required=False)
@_server_options
@never_asks
@json_option
@run_async
async def list_(provider: str | None, as_json: bool, **server: str | None) -> None:
    """Show a short list, or ask PROVIDER for all that it offers.

    PROVIDER is anthropic, openai, gemini, compatible or local.
    """
    config = _any_config()
    if provider := provider or ("compatible" if server["base_url"] else None):
        listed = await sdk.offered_models(config, provider, **server)
    else:
        listed = sdk.known_models(config)
    roles = _roles(config)
    if as_json:
        print_json([_facts(model) | {"role": roles.get(model.spec)} for model in listed])
    elif listed:
        print_table(_row(config, model, roles) for model in listed)
        remark("Prices are for a million tokens. Choose with `promus models use NAME`.")
    else:
        say("There are none yet.")


@models.command()
@click.argument("spec", metavar="[MODEL]", required=False)
@click.option("--fallback", is_flag=True, help="Use it only while the first model is out.")
@_server_options
@click.option("--file", metavar="NAME", help="A repository's file, in place of the recommended.")
@click.option("--projector", metavar="PATH|URL", help="The GGUF that lets a local model see.")
@click.option("--context-window", type=int, metavar="TOKENS", help="How much the model can hold.")
@yes_option
@json_option
@run_async
async def use(spec: str | None, fallback: bool, yes: bool, as_json: bool, **details: Any) -> None:
    """Choose the agent's model.

    MODEL is PROVIDER:NAME, a provider, a model's name, or for a local model a GGUF file, its URL
    or a Hugging Face repository such as OWNER/NAME-GGUF.
    """

    def review(build: sdk.Build) -> None:
        if not build.fits(sdk.machine_memory()):
            remark(f"Warning: it needs about {sdk.gigabytes(build.memory_needed)} of memory.")
        size = f" ({sdk.gigabytes(build.size)})" if build.size else ""
        extra = " and its projector" if build.projector else ""
        confirm(f"Download {build.name}{extra}{size}?", yes=yes)

    config = Config.load()
    spec = spec or ("compatible" if details["base_url"] else _pick(config))
    config = await sdk.use_model(
        config, spec, fallback=fallback, review=review, progress=show_progress, **details
    )
    chosen = sdk.ModelInfo.of((fallback and config.brain.fallback) or config.brain)
    variable = sdk.missing_key(config, chosen.provider)
    if as_json:
        print_json(_facts(chosen) | {"role": _roles(config)[chosen.spec], "missing_key": variable})
        return
    say(f"{config.name} {'falls back on' if fallback else 'uses'} {chosen.spec} ({chosen.price}).")
    if variable:
        remark(f"It needs a key: run `promus keys set {variable}`.")
    if chosen.price_is_guess:
        remark(
            f"Limits count ${chosen.input_price} in and ${chosen.output_price} out, until you set "
            f"input_usd_per_million and output_usd_per_million in {config.folder.config_file}."
        )
    remark("A running gateway takes it up after `promus gateway restart`.")


@models.command("no-fallback")
@never_asks
@json_option
def no_fallback(as_json: bool) -> None:
    """Let no other model take over in an outage."""
    config = sdk.remove_fallback(Config.load())
    if as_json:
        print_json({"fallback": None})
    else:
        say(f"{config.name} has no fallback model.")


@models.command()
@click.argument("repository")
@never_asks
@json_option
@run_async
async def files(repository: str, as_json: bool) -> None:
    """List a Hugging Face repository's GGUF files, and which of them fits this machine."""
    builds, memory = await sdk.list_builds(Config().home, repository), sdk.machine_memory()
    verdicts = {build.name: "fits" if build.fits(memory) else "too large" for build in builds}
    if "fits" in verdicts.values():
        verdicts[sdk.recommend(builds, memory).name] = "recommended"
    if as_json:
        print_json(
            [
                {"name": build.name, "bytes": build.size, "verdict": verdicts[build.name]}
                | {"projector": build.projector and build.projector.path.name}
                for build in builds
            ]
        )
        return
    print_table((build.name, sdk.gigabytes(build.size), verdicts[build.name]) for build in builds)
    if projector := builds[0].projector:
        remark(f"Each size includes {projector.path.name}, which lets the model see images.")
    remark(f"This machine has {sdk.gigabytes(memory)} of memory.")


@models.command()
@never_asks
@json_option
def servers(as_json: bool) -> None:
    """List the llama-server processes that Promus started."""
    _report(sdk.running_servers(Config().home), "Running", as_json)


@models.command()
@never_asks
@json_option
def stop(as_json: bool) -> None:
    """Stop them. The next turn that needs one starts it again."""
    _report(sdk.stop_servers(Config().home), "Stopped", as_json)


def _report(found: list[sdk.LocalServer], state: str, as_json: bool) -> None:
    if as_json:
        print_json([{"model": each.model, "pid": each.pid, "url": each.url} for each in found])
    elif found:
        print_table((state, each.model, f"pid {each.pid}", each.url) for each in found)
    else:
        say("No server that Promus started is running.")


def _any_config() -> Config:
    """Models can be listed before there is an agent."""
    return Config.load() if list_agents() else Config()


def _pick(config: Config) -> str:
    if not is_interactive():
        raise click.UsageError("There is no terminal to pick a model at: give MODEL.")
    listed, roles = sdk.known_models(config), _roles(config)
    print_table((number, *_row(config, model, roles)) for number, model in enumerate(listed, 1))
    number: int = click.prompt("Model", type=click.IntRange(1, len(listed)), err=True)
    return listed[number - 1].spec


def _roles(config: Config) -> dict[str, str]:
    roles = (("fallback", config.brain.fallback), ("in use", config.brain))
    return {sdk.ModelInfo.of(settings).spec: role for role, settings in roles if settings}


def _row(config: Config, model: sdk.ModelInfo, roles: dict[str, str]) -> tuple[str, ...]:
    notes = (roles.get(model.spec), sdk.missing_key(config, model.provider) and "no key")
    room = f"{model.context_window // 1000}k"
    return model.spec, room, model.price, ", ".join(filter(None, notes))


def _facts(model: sdk.ModelInfo) -> dict[str, object]:
    return {"spec": model.spec, **attrs.asdict(model)}
