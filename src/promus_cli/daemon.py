"""How `promus gateway` runs this program in the background, and with which environment."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from promus_cli.environment import env_file, own_variables, store_secret, stored_variables
from promus_cli.terminal import confirm, remark
from promus_core import Config, ConfigError, PromusError, gateway
from promus_core.home import devnet_folder

_OPERATORS_OWN = "PROMUS_OPERATOR"
_SETTING = re.compile(
    r"(PROMUS|ANTHROPIC|OPENAI|GEMINI|TELEGRAM)_\w+|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)"
)

logger = logging.getLogger(__name__)


def start(config: Config, address: gateway.Address | None) -> gateway.GatewayStatus:
    """Through the service manager if the gateway is installed, so that it stays watched over."""
    check_address(config, address)
    service = gateway.service_for(config)
    if gateway.GatewayFolder(config).is_running:
        if address not in (None, gateway.last_address(config)):
            raise ConfigError("The gateway is running without that port. Use `restart` instead.")
    elif service.file.exists():
        try:
            return service.start()
        except gateway.NoManager as error:
            remark(f"{error} So nothing will restart this gateway if it dies.")
    inherited = {k: v for k, v in own_variables().items() if not k.startswith(_OPERATORS_OWN)}
    return gateway.start_gateway(config, _command(address), inherited | _whereabouts(config))


def check_address(config: Config, address: gateway.Address | None) -> None:
    if address and gateway.service_for(config).file.exists():
        raise ConfigError("The gateway is a service. Give the port to `promus gateway install`.")


def install(config: Config, address: gateway.Address | None, *, yes: bool) -> gateway.Service:
    """A service has none of this shell's variables, so those that matter go in the home's file."""
    service, stored, given = gateway.service_for(config), stored_variables(), _whereabouts(config)
    missing = {
        name: value
        for name, value in own_variables().items()
        if _SETTING.fullmatch(name) or name in service.key_variables
        if value.strip() not in ("", stored.get(name))
        if name not in given and not name.startswith(_OPERATORS_OWN)
    }
    service.check_keys(stored | missing)
    if missing:
        names = ", ".join(sorted(missing))
        confirm(
            f"The service will not see this shell's {names}. Store them in {env_file()}?", yes=yes
        )
    for name, value in missing.items():
        store_secret(name, value)
    folders = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    service.write(_command(address), given | {"PATH": folders})
    return service


def hand_over(config: Config, service: gateway.Service) -> None:
    """Replace a gateway that was started by hand, once it is known that the manager answers."""
    service.check_manager()
    gateway.stop_gateway(config)
    service.start()


@contextmanager
def logging_to_file(config: Config) -> Iterator[None]:
    root = logging.getLogger()
    for terminal in root.handlers:
        terminal.setLevel(logging.WARNING)
    with closing(gateway.log_to_file(config)) as handler:
        level = root.level
        root.addHandler(handler)
        root.setLevel(logging.INFO)
        try:
            yield
        except Exception as error:
            # To the file alone: the command reports it to the terminal itself.
            trace = None if isinstance(error, PromusError | OSError) else sys.exc_info()
            handler.handle(logger.makeRecord(logger.name, logging.ERROR, "", 0, error, (), trace))
            raise
        finally:
            root.setLevel(level)
            root.removeHandler(handler)


def _command(address: gateway.Address | None) -> list[str]:
    # -P, or a package in the working folder could stand in for one of ours.
    command = [sys.executable, "-P", "-m", "promus_cli", "gateway", "run"]
    if address:
        command += ["--port", str(address.port), "--host", address.host]
        command += ["--behind-proxy"] if address.behind_proxy else []
    return command


def _whereabouts(config: Config) -> dict[str, str]:
    """Absolute, since the gateway has another working folder."""
    given = {"PROMUS_HOME": str(config.home), "PROMUS_AGENT": config.name}
    if os.environ.get("PROMUS_DEVNET"):
        given["PROMUS_DEVNET"] = str(devnet_folder(config.home))
    return given
