"""What a plugin's code is given to work with."""

import os
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from promus_core.config import Config
from promus_core.errors import ConfigError
from promus_core.notices import Notices
from promus_core.redaction import declare_secret
from promus_core.services import Services
from promus_core.state import State, Store

if TYPE_CHECKING:
    from promus_core.safe_http import SafeHttp

T = TypeVar("T")


@attrs.frozen
class PluginContext:
    """One plugin's view of its agent. The host application's own tools share the name "app"."""

    config: Config
    plugin: str
    settings: Any
    """The plugin's `Settings` class, filled from `[plugin.NAME]`; None if it declares none."""
    _services: Services

    @property
    def state(self) -> Store:
        """The plugin's own durable values. They are the same for every principal."""
        return self.require(State).store(f"plugin:{self.plugin}")

    @property
    def portable_state(self) -> Store:
        """Like `state`, but it rides in each sync's checkpoint and comes back with a restore.

        Keep it small, and free of what guests and peers said.
        """
        return self.require(State).store(f"portable:{self.plugin}")

    @property
    def http(self) -> "SafeHttp":
        """An HTTP client that reaches public addresses only."""
        client: SafeHttp = self.require(pkgutil.resolve_name("promus_core.safe_http:SafeHttp"))
        return client

    def require(self, service: Callable[..., T]) -> T:
        """A service of the core or of a plugin, such as `Wallet`, built on first use."""
        return self._services.require(service)

    def secret(self, name: str) -> str:
        """The environment variable `name`. Its value is redacted from errors from now on."""
        declare_secret(name)
        if not (value := os.environ.get(name, "").strip()):
            raise ConfigError(f"The plugin {self.plugin} needs {name}. Set it in the environment.")
        return value

    def notify(self, message: str, *, condition: str | None = None) -> None:
        """Tell the operator once for each `condition`, which defaults to the message itself."""
        self.require(Notices).notify(f"{self.plugin}:{condition or message}", message)

    def resolve(self, condition: str) -> None:
        """Say that a condition has passed, so that the operator hears of it if it returns."""
        self.require(Notices).resolve(f"{self.plugin}:{condition}")
