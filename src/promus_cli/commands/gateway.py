import asyncio
import signal
from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

import click

from promus_cli import daemon
from promus_cli.environment import read_env_file
from promus_cli.options import json_option, never_asks, yes_option
from promus_cli.terminal import local_time, print_json, print_table, remark, say
from promus_core import Config
from promus_core import gateway as sdk

F = TypeVar("F", bound=Callable[..., Any])


_force_option = click.option("--force", is_flag=True, help="Kill it. Its work resumes later.")
_ADDRESS_OPTIONS = (
    click.option("--behind-proxy", is_flag=True, help="Only a TLS proxy can reach --host."),
    click.option("--host", help="The address for --port.  [default: 127.0.0.1]"),
    click.option("--port", type=click.IntRange(1, 65535), help="Also serve paired machines."),
)


def _address_options(command: F) -> F:
    for option in _ADDRESS_OPTIONS:
        command = option(command)
    return command


@click.group()
def gateway() -> None:
    """Run the agent unattended: its listeners, its schedules, and a socket for `ask` and `chat`."""


@gateway.command()
@_address_options
@never_asks
def run(**options: Any) -> None:
    """Run it in the foreground. SIGTERM or Ctrl-C drains its turns, syncs, and exits."""
    config, address = Config.load(), _address(**options)

    def reload() -> Config:
        read_env_file()
        return Config.load(config.name)

    with daemon.logging_to_file(config):
        remark(f"The gateway of {config.name} logs to {sdk.GatewayFolder(config).log}.")
        signals = (signal.SIGTERM, signal.SIGINT)
        asyncio.run(sdk.run_gateway(config, address=address, reload=reload, stop_on=signals))


@gateway.command()
@_address_options
@json_option
@never_asks
def start(as_json: bool, **options: Any) -> None:
    """Start it in the background, unless it is running."""
    _show(daemon.start(Config.load(), _address(**options)), as_json)


@gateway.command()
@_force_option
@json_option
@never_asks
def stop(force: bool, as_json: bool) -> None:
    """Let it finish its turns and sync, and wait until it has exited."""
    was_running = sdk.stop_gateway(Config.load(), force=force)
    if as_json:
        print_json({"stopped": was_running})
    else:
        say("The gateway has stopped." if was_running else "The gateway was not running.")


@gateway.command()
@_address_options
@_force_option
@json_option
@never_asks
def restart(force: bool, as_json: bool, **options: Any) -> None:
    """Stop it and start it, on the same port if it has one."""
    config, address = Config.load(), _address(**options)
    daemon.check_address(config, address)
    if sdk.stop_gateway(config, force=force) and not sdk.service_for(config).file.exists():
        address = address or sdk.last_address(config)
    _show(daemon.start(config, address), as_json)


@gateway.command()
@json_option
@never_asks
def status(as_json: bool) -> None:
    """Show its health. Exits 1 unless it runs and each listener recently succeeded."""
    found = sdk.gateway_status(Config.load())
    if found.running or as_json:
        _show(found, as_json)
    if not found.running:
        raise click.ClickException("The gateway is not running. Run `promus gateway start`.")
    if not found.healthy:
        raise click.ClickException("The gateway is unhealthy. See `promus gateway logs`.")


@gateway.command()
@click.option("--tail", "-n", type=click.IntRange(0), default=50, show_default=True, metavar="N")
@click.option("--follow", "-f", is_flag=True, help="Go on printing new lines.")
@json_option
@never_asks
def logs(tail: int, follow: bool, as_json: bool) -> None:
    """Show the last N lines of its log. With --follow and --json, each is a value of its own."""
    config = Config.load()
    later = sdk.follow_log(config) if follow else ()
    lines = sdk.tail_log(config, tail)
    if as_json and not follow:
        print_json({"lines": lines})
        return
    for line in chain(lines, later):
        (print_json if as_json else say)(line)


@gateway.command()
@_address_options
@click.option("--no-start", is_flag=True, help="Only write the file.")
@yes_option
@json_option
def install(no_start: bool, yes: bool, as_json: bool, **options: Any) -> None:
    """Have systemd or launchd run it, and start it again after a crash or a reboot."""
    config = Config.load()
    service = daemon.install(config, _address(**options), yes=yes)
    remark(f"Wrote {service.file}. {service.advice}")
    if not no_start:
        daemon.hand_over(config, service)
    if as_json:
        print_json({"file": service.file, "started": not no_start})
    else:
        say(
            "Installed. `promus gateway start` starts it." if no_start else "Installed and started."
        )


@gateway.command()
@json_option
@never_asks
def uninstall(as_json: bool) -> None:
    """Stop the service that `install` made, and remove its file."""
    service = sdk.service_for(Config.load())
    if was_installed := service.file.exists():
        try:
            service.remove()
        except sdk.GatewayError as error:
            remark(str(error))
    if as_json:
        print_json({"removed": was_installed})
    else:
        say(f"Removed {service.file}." if was_installed else "No service was installed.")


def _address(port: int | None, host: str | None, behind_proxy: bool) -> sdk.Address | None:
    if port is not None:
        return sdk.Address(port, host or "127.0.0.1", behind_proxy)
    if host or behind_proxy:
        raise click.UsageError("--host and --behind-proxy need --port.")
    return None


def _show(found: sdk.GatewayStatus, as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    since = f", since {local_time(found.since)}" if found.since else ""
    rows = [
        ("Gateway", f"{'healthy' if found.healthy else 'unhealthy'}, process {found.pid}{since}")
    ]
    if found.address:
        rows.append(("Listening", f"{found.address.host}:{found.address.port}"))
    for each in found.listeners:
        last = f", last success {local_time(each.succeeded)}" if each.succeeded else ""
        rows.append((each.listener, f"{'ok' if each.healthy else 'down'}{last}"))
    if found.healthy and not found.serving:
        rows.append(("Listeners", "not running here: another host or process has them"))
    if found.paused:
        rows.append(("Paused", "until `promus resume`"))
    rows.append(("Waiting", f"{found.queued} message(s), {found.approvals} approval(s)"))
    rows += [("Problem", problem) for problem in found.problems]
    rows += [("Notice", notice) for notice in found.notices if notice not in found.problems]
    print_table(rows)
