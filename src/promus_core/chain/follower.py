"""Follows logs through restarts, reorganisations, rate limits and caps on ranges.

A cursor is a position and some *marks*, each a block's number and hash. A pass marks the block
that it reads up to before it reads. While that block is on the chain, so is all that was read.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import attrs

from promus_core.chain.client import Block, Chain
from promus_core.chain.errors import RateLimited, RpcError, Unreachable
from promus_core.chain.filters import LogFilter
from promus_core.chain.receipts import Log
from promus_core.clock import Clock

T = TypeVar("T")
Cursor: TypeAlias = dict[str, Any]
"""A JSON value to store as it is."""
_Position: TypeAlias = tuple[int, int]  # the block and index of the first log not yet given
_Marks: TypeAlias = tuple[tuple[int, str], ...]  # the newest comes first

_FIRST_SPAN, _WIDEST_SPAN = 10_000, 10_000_000
_MANY_LOGS = 5_000
_REFUSAL_LASTS = 32
_TIMEOUTS_PER_RANGE = 3
_PAUSES = (1, 2, 4, 8, 16)
_IDLE_SECONDS = 30


@attrs.frozen
class Batch:
    """The logs of some blocks, in order and undecoded. There may be none."""

    logs: Sequence[Log]
    rewound_to: int | None
    """After a reorganisation: logs given before, from this block on, are void or come again."""
    _end: _Position
    _marks: _Marks

    @property
    def cursor(self) -> Cursor:
        """Resumes after this batch. Store it in one transaction with what the logs caused."""
        return {"next": self._end, "marks": self._marks}

    def cursor_after(self, log: Log) -> Cursor:
        """Resumes after one log, for a listener that awaits between logs."""
        return {"next": (log.block, log.index + 1), "marks": self._marks}


class LogFollower:
    """Gives every log that matches any of `filters`, from `cursor`, or else from block `start`."""

    def __init__(
        self,
        chain: Chain,
        *filters: LogFilter,
        cursor: Cursor | None = None,
        start: int = 0,
        confirmations: int | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._chain = chain
        self._filters = filters
        self._start = start
        self._depth = chain.network.confirmations if confirmations is None else confirmations
        self._clock = clock or Clock()
        self._next: _Position = tuple(cursor["next"]) if cursor else (start, 0)
        self._marks: _Marks = tuple(map(tuple, cursor["marks"])) if cursor else ()
        self._span = _Span()

    async def follow(self, poll_seconds: float | None = None) -> AsyncIterator[Batch]:
        """Catch up again and again. Raises once the endpoint has been down for half a minute."""
        failures = 0
        while True:
            try:
                async for batch in self.catch_up():
                    failures = 0
                    yield batch
            except Unreachable:
                if failures == len(_PAUSES):
                    raise
                await self._clock.sleep(_PAUSES[failures])
                failures += 1
            else:
                failures = 0
                await self._clock.sleep(poll_seconds or self._chain.network.poll_seconds)

    async def catch_up(self) -> AsyncIterator[Batch]:
        """Read up to the newest confirmed block, and stop. With no new block, it makes one call."""
        target = await self._target()
        if target is None:
            return
        mark = (target.number, target.hash)
        if self._marks[:1] != (mark,):
            if (kept := await self._surviving_marks(target)) is None:
                return
            shared = (kept[0][0] + 1 if kept else 0, 0)
            rewound = max(shared, (self._start, 0))
            was_reorganised = kept != self._marks and rewound < self._next
            self._marks = _thinned((mark, *kept))
            if was_reorganised:
                self._next = rewound
                yield Batch((), rewound[0], rewound, self._marks)
        while self._next[0] <= target.number:
            logs, last = await self._read(self._next[0], target.number)
            if self._next[1]:
                logs = [log for log in logs if (log.block, log.index) >= self._next]
            yield Batch(logs, None, (last + 1, 0), self._marks)
            self._next = (last + 1, 0)  # only now, so that a batch whose reader failed comes again

    async def _target(self) -> Block | None:
        head = await self._block("latest")
        # A rollup makes no blocks while it is idle, so age must be able to stand in for depth.
        if not (head and self._depth) or self._clock.now() - head.timestamp > _IDLE_SECONDS:
            return head
        return await self._block(head.number - self._depth) if head.number >= self._depth else None

    async def _surviving_marks(self, target: Block) -> _Marks | None:
        """The marks that are still on the chain. None if the node is too far behind to say."""
        for place, (number, block_hash) in enumerate(self._marks):
            block = target if number == target.number else await self._block(number)
            if block is None and not self._chain.network.local:
                return None
            if block and block.hash == block_hash:
                return self._marks[place:]
        return ()

    async def _read(self, first: int, limit: int) -> tuple[list[Log], int]:
        timeouts = 0
        while True:
            last = min(first + self._span.blocks - 1, limit)
            try:
                found = [
                    await self._patiently(self._chain.logs, each, first, last)
                    for each in self._filters
                ]
            except (RpcError, Unreachable) as error:
                timeouts += isinstance(error, Unreachable)
                if first == last or isinstance(error, RateLimited):
                    raise
                self._span.refused(last - first + 1)
                if timeouts == _TIMEOUTS_PER_RANGE:
                    raise
            else:
                logs = found[0] if len(found) == 1 else _merged(found)
                self._span.served(last - first + 1, len(logs))
                return logs, last

    async def _block(self, block: int | str) -> Block | None:
        return await self._patiently(self._chain.block, block)

    async def _patiently(self, ask: Callable[..., Awaitable[T]], *arguments: object) -> T:
        for pause in _PAUSES:
            try:
                return await ask(*arguments)
            except RateLimited:
                await self._clock.sleep(pause)
        return await ask(*arguments)


class _Span:
    """Seeks the widest range that the node serves. A cap on results moves, so refusals wear off."""

    def __init__(self) -> None:
        self.blocks = _FIRST_SPAN
        self._served = 0
        self._refused: int | None = None
        self._successes = 0

    def refused(self, blocks: int) -> None:
        self._refused, self._successes = blocks, 0
        self._served = self._served if self._served < blocks else 0
        self.blocks = self._served or blocks // 2

    def served(self, blocks: int, logs: int) -> None:
        if blocks < self.blocks:
            return  # the chain's end cut it short, which says nothing of the node
        self._served = blocks
        self._successes += 1
        if self._successes > _REFUSAL_LASTS:
            self._refused = None
        if logs >= _MANY_LOGS:
            return
        if self._refused is None:
            self.blocks = min(blocks * 2, _WIDEST_SPAN)
        elif self._refused - blocks > blocks // 8:
            self.blocks = (blocks + self._refused) // 2


def _merged(found: Sequence[Sequence[Log]]) -> list[Log]:
    by_position = {(log.block, log.index): log for logs in found for log in logs}
    return [by_position[position] for position in sorted(by_position)]


def _thinned(marks: _Marks) -> _Marks:
    """Keep one mark for each doubling of distance, so that a rewind is never much too deep."""
    ordered = sorted(marks, reverse=True)
    newest = ordered[0][0]
    return tuple({(newest - mark[0]).bit_length(): mark for mark in ordered}.values())
