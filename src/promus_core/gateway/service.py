"""The gateway as a systemd user unit or a launchd agent, which starts it again when it dies."""

import hashlib
import os
import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from promus_core.brain.providers import key_variable
from promus_core.config import Config
from promus_core.errors import ConfigError
from promus_core.files import write_atomically
from promus_core.gateway.client import GatewayError
from promus_core.gateway.control import STOP_SECONDS, GatewayStatus, wait_until_up

_RESTART_SECONDS = 5
_MANAGER_SECONDS = STOP_SECONDS + 30


class NoManager(GatewayError):
    """This user has no service manager running, as in most containers."""


class Service(ABC):
    file: Path
    advice: str
    """What else it takes for the gateway to come back after a reboot."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # Two homes may each hold an agent of this name.
        digest = hashlib.sha256(os.fsencode(config.home)).hexdigest()[:8]
        usual = config.home == Path.home() / ".promus"
        self._name = config.name if usual else f"{config.name}-{digest}"

    @property
    def key_variables(self) -> list[str]:
        """The variables that hold the keys of the agent's model and of its fallback."""
        models = filter(None, (self._config.brain, self._config.brain.fallback))
        return list(filter(None, map(key_variable, models)))

    def check_keys(self, variables: Mapping[str, str]) -> None:
        """`variables` are all that the service will have."""
        for name in self.key_variables:
            signed_in = name == "ANTHROPIC_API_KEY" and variables.get("ANTHROPIC_AUTH_TOKEN")
            if not (variables.get(name) or signed_in):
                raise ConfigError(
                    f"The service would have no API key. Run `promus keys set {name}` first."
                )

    @abstractmethod
    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        """The file's content. Give it no secret: the gateway reads the home's `.env`."""

    def write(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        write_atomically(self.file, self.render(command, environment), mode=0o644)

    def check_manager(self) -> None:
        try:
            self._greet()
        except GatewayError as error:
            raise NoManager(
                f"{error} Have your own supervisor run `promus gateway run`."
            ) from error

    def start(self) -> GatewayStatus:
        """Start it now, and at each login."""
        self.check_manager()
        self._start()
        return wait_until_up(self._config)

    def remove(self) -> None:
        """Stop it, and delete its file even if the manager cannot be reached."""
        try:
            self._stop()
        finally:
            self.file.unlink(missing_ok=True)

    @abstractmethod
    def _greet(self) -> None: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...


class SystemdUnit(Service):
    advice = "So that it runs while you are logged out, run `loginctl enable-linger` once."

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.file = settings / "systemd" / "user" / f"promus-{self._name}.service"

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        program, *arguments = command
        words = [_quoted(program), *(_quoted(word).replace("$", "$$") for word in arguments)]
        lines = [
            "[Unit]",
            f"Description=Promus gateway of {self._config.name}",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart={' '.join(words)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()),
            "Restart=on-failure",
            f"RestartSec={_RESTART_SECONDS}",
            "KillMode=mixed",  # so that a draining turn's commands are not ended with it
            f"TimeoutStopSec={STOP_SECONDS}",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def _greet(self) -> None:
        _manage("systemctl", "--user", "daemon-reload")

    def _start(self) -> None:
        _manage("systemctl", "--user", "enable", "--now", self.file.name)

    def _stop(self) -> None:
        _manage("systemctl", "--user", "disable", "--now", self.file.name)


class LaunchdAgent(Service):
    advice = "It starts when you log in, so turn on automatic login if nobody will."

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._label = f"org.promus.{self._name}"
        self._domain = f"gui/{os.getuid()}"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._label,
                "ProgramArguments": list(command),
                "EnvironmentVariables": dict(environment),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": _RESTART_SECONDS,
                "ExitTimeOut": STOP_SECONDS,
            }
        )

    def _greet(self) -> None:
        _manage("launchctl", "print", self._domain)

    def _start(self) -> None:
        with suppress(GatewayError):  # it is not loaded, unless with an older file
            self._stop()
        _manage("launchctl", "bootstrap", self._domain, str(self.file))

    def _stop(self) -> None:
        _manage("launchctl", "bootout", f"{self._domain}/{self._label}")


def service_for(config: Config, platform: str = sys.platform) -> Service:
    return LaunchdAgent(config) if platform == "darwin" else SystemdUnit(config)


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise ConfigError(f"{word!r:.100} cannot go in a unit file. Use a plainer path.")
    return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))


def _manage(*command: str) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MANAGER_SECONDS
        )
        cause = done.returncode and (done.stderr.decode(errors="replace") or "it gave no reason")
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = str(error)
    if cause:
        raise GatewayError(f"`{' '.join(command)}` failed: {' '.join(cause.split()):.300}.")
