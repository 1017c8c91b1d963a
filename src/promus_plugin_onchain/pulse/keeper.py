"""Keeps the agent's commitments in time, with no model."""

import asyncio
import logging
import math
from contextlib import suppress

from promus_core import ListenerContext, PromusError, StorageError
from promus_core.chain import MissingDependency, NotDeployed, Reverted
from promus_core.clock import Clock
from promus_core.events import next_pause
from promus_core.notices import Notices
from promus_core.origin import current_origin
from promus_core.pause import Pause
from promus_core.wallet import Refused
from promus_plugin_onchain.pulse.commitments import (
    Commitment,
    Commitments,
    Promise,
    State,
    Sweeper,
)
from promus_plugin_onchain.pulse.errors import PulseError, SwapFailed
from promus_plugin_onchain.pulse.swaps import Trading

logger = logging.getLogger(__name__)

_REVIEW_SECONDS = 600
_LONGEST_PAUSE_SECONDS = 30
_PATIENCE_SECONDS = 4


class Keeper:
    def __init__(self, commitments: Commitments, trading: Trading, sweeper: Sweeper) -> None:
        self._commitments = commitments
        self._records = commitments.records
        self._promises = commitments.promises
        self._trading = trading
        self._sweeper = sweeper
        self._poll_seconds = self._records.chain.network.poll_seconds

    async def run(self, ctx: ListenerContext) -> None:
        """Each commitment has a task, so that no question to the operator delays another."""
        tending: dict[bytes, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_house(ctx))
            while True:
                tending = {key: task for key, task in tending.items() if not task.done()}
                for key in {each.intent_hash for each in self._promises.all()} - tending.keys():
                    tending[key] = tasks.create_task(self._tend(ctx, key))
                await ctx.sleep(max(self._poll_seconds, 1))

    async def _tend(self, ctx: ListenerContext, key: bytes) -> None:
        condition, pause = f"commitment {key.hex()}", 0.0
        while promise := self._promises.find(key):
            try:
                wait, pause = await self._step(ctx, promise), 0
            except Exception as error:  # whatever one commitment does, the others have deadlines
                if not isinstance(error, PromusError):
                    logger.exception("Keeping a commitment failed")
                if pause >= _PATIENCE_SECONDS:
                    ctx.notify(f"A commitment is not kept yet. {error}", condition=condition)
                wait = pause = min(next_pause(pause), _LONGEST_PAUSE_SECONDS)
            # A local chain's clock may be moved at any time.
            is_watchful = self._records.chain.network.local and not pause
            longest = self._poll_seconds if is_watchful else _REVIEW_SECONDS
            await ctx.sleep(min(wait, longest))
        ctx.resolve(condition)

    async def _step(self, ctx: ListenerContext, promise: Promise) -> float:
        """Do what is due, and say how many seconds may pass until the next look."""
        now = await self._records.now()
        found = await self._records.find(self._commitments.ref.token, promise.intent_hash)
        if found is None:
            if now > promise.deadline + _REVIEW_SECONDS:
                self._promises.drop(promise)
            return self._poll_seconds
        if now > found.closes_at or found.state in (State.VIOLATED, State.EXPIRED):
            self._promises.drop(promise)
            if found.state is not State.REVEALED:
                ctx.require(Notices).notify_once(f"Commitment {found.id} was not kept in time.")
            return 0
        if found.executed and promise.trade:
            return found.closes_at + 1 - now  # until then, the same request finds this trade
        if found.state is State.PENDING and now < found.opens_at:
            return found.opens_at - now
        if promise.trade and now < found.last_call:
            await self._retry(ctx, promise, found, found.last_call - now)
            return self._poll_seconds
        if promise.hold and found.state is State.PENDING and now < found.last_call:
            return found.last_call - now
        await self._commitments.keep(found)
        if found.is_swap and not found.executed:
            ctx.require(Notices).notify_once(
                f"Commitment {found.id} was revealed without its swap, so that it did not expire."
            )
        return 0

    async def _retry(
        self, ctx: ListenerContext, promise: Promise, commitment: Commitment, seconds: float
    ) -> None:
        assert promise.trade
        if ctx.require(Pause).is_on:
            return await ctx.sleep(min(seconds, _LONGEST_PAUSE_SECONDS))
        swapping = asyncio.create_task(self._swap(ctx, promise, commitment))
        last_call = asyncio.create_task(ctx.sleep(seconds))
        try:
            await asyncio.wait([swapping, last_call], return_when=asyncio.FIRST_COMPLETED)
        finally:
            swapping.cancel()
            last_call.cancel()
            await asyncio.wait([swapping, last_call])
        if not swapping.cancelled():
            swapping.result()
        return None

    async def _swap(self, ctx: ListenerContext, promise: Promise, commitment: Commitment) -> None:
        assert promise.trade
        current_origin.set(promise.origin(ctx.plugin))
        async with self._trading.turn(promise.trade):
            if self._promises.find(promise.intent_hash) != promise:
                return  # whoever had the turn has finished it, or given it up
            try:
                trade = await self._trading.swap(commitment)
            except SwapFailed as failure:
                cause = failure.__cause__
                # A no is final, and a try that was mined has cost a fee.
                if not (isinstance(cause, Refused) or getattr(cause, "transaction", None)):
                    raise
                self._commitments.give_up_trade(promise)
                ctx.require(Notices).notify_once(str(failure))
            else:
                if not trade.repeated:
                    ctx.require(Notices).notify_once(str(trade))

    async def _keep_house(self, ctx: ListenerContext) -> None:
        clock, every = ctx.require(Clock), self._commitments.settings.sweep_minutes * 60
        swept_at, pause = -math.inf, 0.0
        while True:
            try:
                with suppress(MissingDependency, NotDeployed):  # so there is nothing to keep
                    await self._adopt_strays(ctx)
                    if every and clock.now() - swept_at >= every:
                        swept_at = clock.now()
                        await self._sweeper.sweep()
                    with suppress(Reverted):  # the listing's owner can make the registry refuse
                        await self._commitments.publish()
            except PromusError as error:
                if not isinstance(error, Refused):  # a pause or the gas cap, which is no fault
                    ctx.report_failure(str(error))
                pause = next_pause(pause)
            else:
                ctx.report_success()
                pause = 0
            await ctx.sleep(pause or min(every or math.inf, _REVIEW_SECONDS))

    async def _adopt_strays(self, ctx: ListenerContext) -> None:
        """Those that a lost host made after its last checkpoint. Their blocks hold the secrets."""
        for found in await self._records.pending(self._commitments.ref.token):
            if (
                self._promises.find(found.intent_hash)
                or await self._records.now() > found.closes_at
            ):
                continue
            try:
                self._promises.save(await self._commitments.promise_of(found))
            except (PulseError, StorageError) as error:
                ctx.notify(f"This host cannot reveal commitment {found.id}. {error}")
