"""Where a gateway keeps its files, and where it listens."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import attrs

from promus_core.config import Config
from promus_core.errors import ConfigError
from promus_core.presence import is_held

_LONGEST_SOCKET_PATH = 100


class GatewayFolder:
    """Inside the agent's folder, which no tool and no sandboxed command can see."""

    def __init__(self, config: Config) -> None:
        self.root = config.folder.root / "gateway"
        self.socket = self.root / "socket"
        self.log = self.root / "gateway.log"
        self.record = self.root / "process.json"
        """The process id and the address of the gateway that started last."""
        self.lock = config.folder.locks / "gateway"

    @property
    def is_running(self) -> bool:
        return is_held(self.lock)

    @contextmanager
    def short_socket_path(self) -> Iterator[str]:
        """A name for the socket that `bind` and `connect` accept, however deep the home lies."""
        if len(os.fsencode(self.socket)) <= _LONGEST_SOCKET_PATH:
            yield str(self.socket)
            return
        with TemporaryDirectory(prefix="promus-", dir="/tmp") as near:
            Path(near, "gateway").symlink_to(self.root)
            yield f"{near}/gateway/{self.socket.name}"


@attrs.frozen
class Address:
    """Where paired machines connect. `behind_proxy` vouches that a TLS proxy alone can reach it."""

    port: int
    host: str = "127.0.0.1"
    behind_proxy: bool = False

    def __attrs_post_init__(self) -> None:
        if not (is_loopback(self.host) or self.behind_proxy):
            raise ConfigError(
                f"The gateway speaks plain HTTP, which anyone on the way to {self.host!r} could "
                "read. Keep it on 127.0.0.1 behind an SSH tunnel or a TLS proxy, or pass "
                "--behind-proxy if only the proxy can reach that address."
            )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
