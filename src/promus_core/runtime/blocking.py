"""The agent for code that is not async: Flask, Django and scripts."""

import asyncio
import atexit
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeVar

from promus_core.config import Config
from promus_core.errors import ConfigError
from promus_core.memory import Memory
from promus_core.principals import Principal
from promus_core.runtime.runtime import Runtime
from promus_core.runtime.status import Status
from promus_core.turn import Event, Reply, Sessions

if TYPE_CHECKING:
    from promus_core.identity import SyncResult

T = TypeVar("T")


class BlockingRuntime:
    """A `Runtime` on a thread of its own, which any number of threads may call.

    It takes the same arguments, and `approve` and `notify` may be plain functions. It opens on
    first use, so it can be made before a server forks, and closes with `with`, `close()` or exit.
    """

    def __init__(self, config: Config, **options: Any) -> None:
        for name in ("approve", "notify"):
            if options.get(name) is not None:
                options[name] = _off_the_loop(options[name])
        self._runtime = Runtime(config, **options)
        self._lock = threading.RLock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @property
    def memory(self) -> Memory:
        self._open()
        return self._runtime.memory

    @property
    def sessions(self) -> Sessions:
        self._open()
        return self._runtime.sessions

    def ask(self, text: str, **options: Any) -> Reply[Any]:
        return self.run(lambda agent: agent.ask(text, **options))

    @contextmanager
    def stream(self, text: str, **options: Any) -> Iterator[Iterator[Event]]:
        """Use it with `with`. Leaving early cancels the turn."""
        events = self.run(lambda agent: agent.stream(text, **options).__aenter__())
        try:
            yield iter(lambda: self.run(lambda _agent: anext(events, None)), None)
        finally:
            self.run(lambda _agent: events.__aexit__())

    def sync(self, *, discard_local: bool = False) -> "SyncResult":
        return self.run(lambda agent: agent.sync(discard_local=discard_local))

    def status(self) -> Status:
        return self.run(Runtime.status)

    def forget(self, principal: Principal) -> None:
        self.run(lambda agent: agent.forget(principal))

    def run(self, work: Callable[[Runtime], Awaitable[T]]) -> T:
        """Do anything else, as in `agent.run(lambda agent: agent.sessions.delete("x"))`."""
        loop, thread = self._open()
        if threading.current_thread() is thread:
            raise ConfigError("An async tool cannot call its own BlockingRuntime. Make it sync.")

        async def call() -> T:
            return await work(self._runtime)

        future = asyncio.run_coroutine_threadsafe(call(), loop)
        try:
            return future.result()
        finally:
            future.cancel()  # so that Ctrl-C stops the turn too

    def close(self) -> None:
        with self._lock:
            if self._running is not None:
                try:
                    self.run(Runtime.__aexit__)
                finally:
                    self._stop_thread()

    def _open(self) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
        with self._lock:
            if self._running is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name="promus", daemon=True)
                thread.start()
                self._running = (loop, thread)
                atexit.register(self.close)
                try:
                    self.run(Runtime.__aenter__)
                except BaseException:
                    self._stop_thread()
                    raise
            return self._running

    def _stop_thread(self) -> None:
        assert self._running is not None
        (loop, thread), self._running = self._running, None
        atexit.unregister(self.close)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _off_the_loop(function: Callable[[Any], T]) -> Callable[[Any], Awaitable[T]]:
    async def call(argument: Any) -> Any:
        result = await asyncio.to_thread(function, argument)
        return await result if inspect.isawaitable(result) else result

    return call
