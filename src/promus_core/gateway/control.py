"""Starts, stops and questions a gateway from another process. These functions block."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import attrs
import msgspec

from promus_core.config import Config
from promus_core.events import ListenerHealth
from promus_core.gateway.client import GatewayClient, GatewayError, GatewayGone
from promus_core.gateway.logs import tail_log
from promus_core.gateway.places import Address, GatewayFolder

START_SECONDS = 60
STOP_SECONDS = 120

_ANSWER_SECONDS = 40  # it may be draining, to take up new settings
_POLL_SECONDS = 0.02


@attrs.frozen(kw_only=True)
class GatewayStatus:
    """`healthy` means no `problems`: the agent is open, and each listener recently succeeded."""

    running: bool = True
    healthy: bool = False
    problems: tuple[str, ...] = ()
    pid: int | None = None
    version: str | None = None
    since: float | None = None
    address: Address | None = None
    serving: bool = False
    """Its listeners run. They do not while another host, or another process, has them."""
    stopping: bool = False
    paused: bool = False
    turns: int = 0
    queued: int = 0
    approvals: int = 0
    listeners: tuple[ListenerHealth, ...] = ()
    notices: tuple[str, ...] = ()


class _Record(msgspec.Struct):
    pid: int | None = None
    address: Address | None = None


def gateway_status(config: Config) -> GatewayStatus:
    if not GatewayFolder(config).is_running:
        return GatewayStatus(running=False)
    try:
        return _ask_for_status(config)
    except GatewayGone:
        problem = "It does not answer. If that lasts, run `promus gateway restart --force`."
        return GatewayStatus(pid=_record(config).pid, problems=(problem,))


def last_address(config: Config) -> Address | None:
    """Where the gateway that started last listened for paired machines."""
    return _record(config).address


def start_gateway(
    config: Config, command: Sequence[str], environment: Mapping[str, str]
) -> GatewayStatus:
    """Run `command`, which must run this agent's gateway, apart from the terminal.

    It returns once the gateway answers, or at once if one is running.
    """
    with suppress(GatewayError):  # none runs, or the one that did was stopping
        return wait_until_up(config, is_alive=lambda: False)
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        command,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        cwd="/",
        env=environment,
        start_new_session=True,
    )
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    return wait_until_up(config, reaper.is_alive)


def wait_until_up(config: Config, is_alive: Callable[[], bool] = lambda: True) -> GatewayStatus:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and (is_alive() or GatewayFolder(config).is_running):
        with suppress(GatewayGone):
            status = _ask_for_status(config)
            if not status.stopping:
                return status
        time.sleep(_POLL_SECONDS)
    errors = [line.partition(" ERROR ")[2] for line in tail_log(config, 1)]
    cause = "".join(errors) or "Run `promus gateway run` to see why."
    raise GatewayError(f"The gateway did not start. {cause}")


def stop_gateway(config: Config, *, force: bool = False) -> bool:
    """Wait while it drains its turns and syncs, or with `force` kill it. False if none ran."""
    folder = GatewayFolder(config)
    if not folder.is_running:
        return False
    if force and (pid := _record(config).pid):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    deadline, told = time.monotonic() + STOP_SECONDS, force
    while folder.is_running:
        if time.monotonic() > deadline:
            raise GatewayError(
                "The gateway has not stopped. Kill it: `promus gateway stop --force`."
            )
        if not told:
            with suppress(GatewayGone):  # it may be starting, and not yet listening
                GatewayClient.local(config).stop()
                told = True
        time.sleep(_POLL_SECONDS)
    return True


def _ask_for_status(config: Config) -> GatewayStatus:
    health = GatewayClient.local(config, timeout=_ANSWER_SECONDS).health()
    return attrs.evolve(msgspec.convert(health, GatewayStatus), address=last_address(config))


def _record(config: Config) -> _Record:
    try:
        return msgspec.json.decode(GatewayFolder(config).record.read_bytes(), type=_Record)
    except (FileNotFoundError, ValueError):
        return _Record()
