"""The loop of both listeners."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any

from promus_core import Chain, ChainError, ListenerContext
from promus_core.events import next_pause

_LONGEST_PAUSE_SECONDS = 30


class Errands:
    """Runs slow work beside the loop, so that one fetch or question holds up nothing else."""

    def __init__(self, group: asyncio.TaskGroup) -> None:
        self._group = group
        self._running: set[Hashable] = set()

    def start(self, name: Hashable, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Unless an errand of this name is still running."""
        if name not in self._running:
            self._running.add(name)
            self._group.create_task(work()).add_done_callback(lambda _: self._running.remove(name))


async def poll(ctx: ListenerContext, look: Callable[[Errands], Awaitable[None]]) -> None:
    """Look again and again, through outages of the endpoint."""
    try:
        async with asyncio.TaskGroup() as group:
            errands, pause = Errands(group), 0.0
            while True:
                try:
                    await look(errands)
                except ChainError as error:
                    ctx.report_failure(str(error))
                    pause = min(next_pause(pause), _LONGEST_PAUSE_SECONDS)
                else:
                    ctx.report_success()
                    pause = 0
                await ctx.sleep(pause or ctx.require(Chain).network.poll_seconds)
    except ExceptionGroup as crash:
        raise crash.exceptions[0] from None  # so that the operator is told the cause
