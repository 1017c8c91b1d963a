"""Tells the operator's channels of each request at the desk, and of its end."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from promus_core.desk import ApprovalDesk, PendingApproval
from promus_core.events import Approving, ListenerContext, next_pause
from promus_core.runtime.wiring import Parts

logger = logging.getLogger(__name__)

ATTENDED_SECONDS = 30
"""A request that is on someone's screen goes to the channels only if it waits this long."""

_WAITING = "core:approval waiting "
_POLL_SECONDS = 1  # for other processes' requests
_CHANNEL_SECONDS = 30


class Announcer:
    """With no listener that can take an answer, a request becomes a notice instead."""

    def __init__(
        self, parts: Parts, desk: ApprovalDesk, buttons: Sequence[tuple[Approving, ListenerContext]]
    ) -> None:
        self._parts = parts
        self._desk = desk
        self._buttons = buttons
        self._shown = parts.state.store("approvals shown")

    async def run(self) -> None:
        loop, changed, setback = asyncio.get_running_loop(), asyncio.Event(), 0.0
        self._desk.on_change = partial(loop.call_soon_threadsafe, changed.set)
        try:
            while True:
                changed.clear()
                setback = 0 if await self._catch_up() else min(next_pause(setback), 15)
                with suppress(TimeoutError):
                    async with asyncio.timeout(setback or _POLL_SECONDS):
                        await changed.wait()
        finally:
            self._desk.on_change = lambda: None

    async def _catch_up(self) -> bool:
        ripe = self._parts.clock.now() - ATTENDED_SECONDS
        due = {p.id: p for p in self._desk.pending() if not p.attended or p.asked <= ripe}
        self._keep_notices({} if self._buttons else due)
        return all([await self._tell(listener, ctx, due) for listener, ctx in self._buttons])

    def _keep_notices(self, due: dict[str, PendingApproval]) -> None:
        notices = self._parts.notices
        raised = {n.condition for n in notices.open() if n.condition.startswith(_WAITING)}
        for condition in raised - {_WAITING + key for key in due}:
            notices.resolve(condition)
        for key, pending in due.items():
            if _WAITING + key not in raised:
                message = f"{pending.request.tool} waits for your approval. Run `promus approvals`."
                notices.notify(_WAITING + key, message)

    async def _tell(
        self, listener: Approving, ctx: ListenerContext, due: dict[str, PendingApproval]
    ) -> bool:
        shown: list[str] = self._shown.get(ctx.listener, [])
        all_told = True
        for key in [*(key for key in due if key not in shown), *(set(shown) - set(due))]:
            try:
                async with asyncio.timeout(_CHANNEL_SECONDS):
                    if key in due:
                        await listener.approval_asked(ctx, due[key])
                    else:
                        await listener.approval_ended(
                            ctx, key, self._desk.outcome(key) or "expired"
                        )
            except Exception:
                logger.exception("%s could not show an approval; it will try again", ctx.listener)
                all_told = False
            else:
                shown = [*shown, key] if key in due else [other for other in shown if other != key]
                self._shown.set(ctx.listener, shown)
        return all_told
