"""The time that an agent lives by, which tests can move."""

import asyncio
import time

DAY = 86_400


class Clock:
    """Wall-clock time. Days begin at midnight UTC, so that two hosts agree on them."""

    def now(self) -> float:
        return time.time()

    def today(self) -> int:
        return int(self.now() // DAY)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
