"""Gives each action the name that keeps it from happening twice."""

import asyncio
import hashlib
import itertools
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakKeyDictionary

from promus_core.chain import Call
from promus_core.clock import Clock
from promus_core.ledger import Ledger, Outcome
from promus_core.locks import Locks
from promus_core.origin import Origin
from promus_core.wallet.sender import Sender

_REPEAT_SECONDS = 3600


def twin_of(call: Call, origin: Origin) -> str:
    """The same for two payments that differ only in when they were asked for."""
    return _digest(origin.principal.key, origin.session, call.to, call.data, call.value)


class Intents:
    def __init__(self, sender: Sender, ledger: Ledger, locks: Locks, clock: Clock) -> None:
        self._sender = sender
        self._records = ledger.transactions
        self._locks = locks
        self._clock = clock
        self._counters: WeakKeyDictionary[Origin, Iterator[int]] = WeakKeyDictionary()

    def latest(self, key: str) -> str:
        """The intent of the last try under a caller's key."""
        tried = itertools.takewhile(self._records.find, _tries(key))
        return [key, *tried][-1]

    @asynccontextmanager
    async def keyed(self, key: str) -> AsyncIterator[str]:
        """A try that certainly moved nothing leaves the key free for another."""
        async with self._locks.hold(_lock_name(key)):  # so that the operator is asked once
            for intent in _tries(key):
                record = self._records.find(intent)
                if not (record and record.outcome.is_void):
                    yield intent
                    return

    @asynccontextmanager
    async def unkeyed(self, twin: str, origin: Origin) -> AsyncIterator[str]:
        """A new intent, unless the same payment was made and its caller never learnt the outcome.

        People and models repeat what timed out or was killed. A caller that is still waiting holds
        its intent's lock, so two payments that merely look alike stay two.
        """
        fresh = self._fresh(origin)
        async with AsyncExitStack() as held:
            for record in self._records.unreported(twin):
                try:
                    async with asyncio.timeout(0):
                        await held.enter_async_context(self._locks.hold(_lock_name(record.intent)))
                except TimeoutError:
                    continue
                if await self._is_still_awaited(twin, record.intent):
                    yield record.intent
                    return
                await held.aclose()
            await held.enter_async_context(self._locks.hold(_lock_name(fresh)))
            yield fresh

    async def _is_still_awaited(self, twin: str, intent: str) -> bool:
        record = next((r for r in self._records.unreported(twin) if r.intent == intent), None)
        if record is None:
            return False
        since = self._clock.now() - _REPEAT_SECONDS
        if record.at > since:
            is_awaited = not record.outcome.is_void
        else:  # next month's rent is no repeat, unless this month's was on its way until just now
            if record.outcome is Outcome.PENDING:
                await self._sender.reconcile()
            is_awaited = await self._sender.was_under_way(intent, since)
        if not is_awaited:
            self._records.mark_reported(intent)
        return is_awaited

    def _fresh(self, origin: Origin) -> str:
        if origin.call is None:
            return os.urandom(16).hex()
        return f"call:{origin.call}:{next(self._counters.setdefault(origin, itertools.count()))}"


def _tries(key: str) -> Iterator[str]:
    yield key
    yield from (f"{key} (try {number})" for number in itertools.count(2))


def _lock_name(intent: str) -> str:
    return f"intent-{_digest(intent)}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
