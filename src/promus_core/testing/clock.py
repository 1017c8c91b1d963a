"""A clock that tests move by hand."""

import asyncio
from collections.abc import Callable

from promus_core.clock import Clock

_POLL_SECONDS = 0.005


class ManualClock(Clock):
    """Runs like the real one, and jumps when told to. A jump wakes the sleepers that it passes."""

    def __init__(self) -> None:
        self._ahead = 0.0
        self._sleepers: set[asyncio.Event] = set()
        self.followers: list[Callable[[int], object]] = []
        """Each is called with the seconds of a jump, as a devnet's `advance` is."""

    def now(self) -> float:
        return super().now() + self._ahead

    def advance(self, seconds: int) -> None:
        self._ahead += seconds
        for follow in self.followers:
            follow(seconds)
        for sleeper in self._sleepers:
            sleeper.set()

    async def sleep(self, seconds: float) -> None:
        jumped, deadline = asyncio.Event(), self.now() + seconds
        self._sleepers.add(jumped)
        try:
            await asyncio.sleep(0)
            while (left := deadline - self.now()) > 0:
                jumped.clear()
                timer = asyncio.get_running_loop().call_later(left, jumped.set)
                try:
                    await jumped.wait()
                finally:
                    timer.cancel()
        finally:
            self._sleepers.remove(jumped)

    async def run_until(
        self, condition: Callable[[], object], *, step: int = 0, timeout: float = 10
    ) -> None:
        """Let other tasks run until `condition` holds, jumping `step` seconds at a time."""
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await asyncio.sleep(_POLL_SECONDS)
                    if step:
                        self.advance(step)
        except TimeoutError:
            raise AssertionError(f"The condition did not hold within {timeout} seconds.") from None
