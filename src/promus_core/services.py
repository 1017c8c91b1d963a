"""Objects that tools and listeners share, each built on first use."""

import logging
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from promus_core.errors import PluginError

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Services:
    """`on_missing` may add the service, which lets its libraries load only when it is wanted."""

    def __init__(self, on_missing: Callable[[type], None]) -> None:
        self._on_missing = on_missing
        self._factories: dict[type, Callable[[], Any]] = {}
        self._given: dict[type, Any] = {}
        self._built: dict[type, Any] = {}
        self._replaced: list[tuple[type, Any]] = []
        self._lock = threading.RLock()

    def add(self, service: type, factory: Callable[[], object]) -> None:
        """What `factory` builds is closed with the agent, if it has `aclose` or `close`."""
        if service in self._factories or service in self._given:
            raise PluginError(f"Two plugins offer the service {service.__name__}. Disable one.")
        self._factories[service] = factory

    def lend(self, instance: object, as_type: type | None = None) -> None:
        """Offer an object that somebody else owns."""
        self._given[as_type or type(instance)] = instance

    def replace(self, service: Callable[..., T], instance: T) -> None:
        """Own `instance` from now on. The one before may be in use, so it stays open as long."""
        key = cast(type, service)
        with self._lock:
            self._given.pop(key, None)
            if key in self._built:
                self._replaced.append((key, self._built[key]))
            self._built[key] = instance

    def require(self, service: Callable[..., T]) -> T:
        # Not type[T], which type checkers refuse to fill with a protocol.
        key = cast(type, service)
        if key in self._given:
            return cast(T, self._given[key])
        with self._lock:
            if key not in self._built:
                if key not in self._factories:
                    self._on_missing(key)
                if key not in self._factories:
                    raise PluginError(
                        f"Nothing offers {key.__name__}. Enable the plugin that does."
                    )
                self._built[key] = self._factories[key]()
            return cast(T, self._built[key])

    def having(self, method: str) -> list[Any]:
        """Every added service whose type has this method, built if need be."""
        return [self.require(kind) for kind in list(self._factories) if hasattr(kind, method)]

    async def aclose(self) -> None:
        """Close in reverse order, so that each service outlives those built on it."""
        while self._built or self._replaced:
            service, instance = self._built.popitem() if self._built else self._replaced.pop()
            try:
                if hasattr(instance, "aclose"):
                    await instance.aclose()
                elif hasattr(instance, "close"):
                    instance.close()
            except Exception:
                logger.exception("Closing %s failed", service.__name__)
