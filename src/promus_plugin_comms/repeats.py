"""Names a send before it is made. Each try has a new ciphertext, so the wallet cannot pair them."""

import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import msgpack

from promus_core import PluginContext, Wallet
from promus_core.clock import Clock
from promus_core.ledger import Ledger, Outcome
from promus_core.locks import Locks
from promus_core.state import State

_REPEAT_SECONDS = 3600


@asynccontextmanager
async def intent_for(
    ctx: PluginContext, kind: str, key: str | None, *request: object
) -> AsyncIterator[str]:
    """The caller's `key`; or else a new name, unless the same request was cut short before.

    People and models repeat what was killed or timed out. That must finish it, not double it.
    """
    if key is not None:
        yield f"{kind}:{key}"
        return
    likeness = hashlib.sha256(msgpack.encode((kind, *request))).hexdigest()
    async with Locks(ctx.config.folder.locks).hold(f"comms-{likeness}"):
        unfinished = ctx.require(State).store("comms unfinished")
        records = ctx.require(Ledger).transactions
        intent = unfinished.get(likeness, "")
        if not await _is_awaited(ctx, intent):
            intent = f"{kind}:{os.urandom(16).hex()}"
        unfinished.set(likeness, intent)
        try:
            yield intent
        except Exception:
            if not records.find(intent):
                unfinished.delete(likeness)
            raise
        unfinished.delete(likeness)


async def _is_awaited(ctx: PluginContext, intent: str) -> bool:
    """The same job next week is no repeat, unless this week's is really still on its way."""
    if intent:
        await ctx.require(Wallet).refresh()
    if not (record := ctx.require(Ledger).transactions.find(intent)) or record.outcome.is_void:
        return False
    age = ctx.require(Clock).now() - record.at
    return record.outcome is Outcome.PENDING or age < _REPEAT_SECONDS
