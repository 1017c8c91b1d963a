"""The turns that clients began. Each outlives its connection, so that its stream can resume."""

import asyncio
import logging
import os
from collections import OrderedDict
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import msgspec

from promus_core.approvals import ApprovalRequest, Approver
from promus_core.desk import ApprovalDesk
from promus_core.errors import LimitError, PromusError
from promus_core.gateway.client import GatewayGone, Message
from promus_core.gateway.host import Host
from promus_core.gateway.wire import as_message, for_a_guest
from promus_core.notices import Notices
from promus_core.principals import Operator, Principal
from promus_core.runtime import Runtime
from promus_core.turn import PausedError, Reply, StoppedError, TurnFinished, TurnRequest, apology

logger = logging.getLogger(__name__)

TURNS_PER_GUEST = 4
ABANDONED_SECONDS = 60
"""A turn that nobody has followed for this long is stopped."""

_KEPT = 32  # finished turns. An older one's answer comes from its session.
_PING_SECONDS = 15
_Key: TypeAlias = tuple[Principal, str]


class LiveTurn:
    def __init__(self, host: Host, request: TurnRequest, attended: bool) -> None:
        self._host = host
        self._is_operators = isinstance(request.principal, Operator)
        self._attended = attended
        self._run = os.urandom(4).hex()
        self._frames: list[bytes] = []
        self._news = asyncio.Event()
        self._followers = 0
        self._abandoned: asyncio.TimerHandle | None = None
        self._send({"type": "started", "session": request.session})
        self.task = asyncio.create_task(self._work(request))
        self.task.add_done_callback(lambda _task: self._wake())

    async def follow(self, last_id: str) -> AsyncGenerator[bytes, None]:
        """Server-sent events from after `last_id`. One from before a restart starts them over."""
        run, _, number = last_id.partition("-")
        position = int(number) + 1 if run == self._run and number.isdecimal() else 0
        if last_id and not position:
            restarted = {"type": "retrying", "reason": "The gateway restarted."}
            yield b"data: %s\n\n" % msgspec.json.encode(restarted)
        self._count_followers(+1)
        try:
            while position < len(self._frames) or not self.task.done():
                if position >= len(self._frames):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_PING_SECONDS):
                            await self._news.wait()
                frames, position = self._frames[position:], len(self._frames)
                yield b"".join(frames) or b":\n\n"
        finally:
            self._count_followers(-1)

    def stop(self) -> bool:
        if stopped := self.task.cancel():
            self._send({"type": "failed", "error": str(StoppedError())})
        return stopped

    async def _work(self, request: TurnRequest) -> None:
        try:
            self._send(as_message(TurnFinished(await self._answer(request))))
        except GatewayGone:
            pass  # the stream just ends, and the client takes the turn elsewhere
        except Exception as error:
            if not isinstance(error, PromusError):
                logger.exception("A turn failed")
            self._send({"type": "failed", "error": apology(error, request.principal)})

    async def _answer(self, request: TurnRequest) -> Reply[Any]:
        while True:
            agent = await self._host.agent()
            try:
                with agent.approvals.answered_by(self._approver(agent)):
                    reply = await agent.run(request, lambda event: self._send(as_message(event)))
            except (PausedError, StoppedError):
                if self._host.is_current(agent):
                    raise
                self._send({"type": "retrying", "reason": "The agent is restarting."})
            else:
                if self._attended and self._host.is_current(agent):
                    self._show_notices(agent.require(Notices))
                return reply

    def _approver(self, agent: Runtime) -> Approver | None:
        def show(request: ApprovalRequest) -> None:
            self._send({"type": "approval", "request": request.as_plain()})

        desk = agent.require(ApprovalDesk)
        if self._is_operators:
            return partial(desk.wait, show=show) if self._attended else None
        return desk.wait

    def _show_notices(self, notices: Notices) -> None:
        for notice in notices.open(untold=True):
            self._send({"type": "notice", "message": notice.message})
            notices.mark_told(notice)

    def _send(self, message: Message) -> None:
        if shown := (message if self._is_operators else for_a_guest(message)):
            head = f"id: {self._run}-{len(self._frames)}\n".encode()
            self._frames.append(b"%sdata: %s\n\n" % (head, msgspec.json.encode(shown)))
            self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()

    def _count_followers(self, change: int) -> None:
        self._followers += change
        if self._abandoned:
            self._abandoned.cancel()
        if not (self._followers or self.task.done()):
            self._abandoned = asyncio.get_running_loop().call_later(ABANDONED_SECONDS, self.stop)


class Turns:
    """A turn is known by its principal and its id, so nobody can reach another's."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._running: dict[_Key, LiveTurn] = {}
        self._finished: OrderedDict[_Key, LiveTurn] = OrderedDict()

    def __len__(self) -> int:
        return len(self._running)

    def find(self, principal: Principal, turn_id: str) -> LiveTurn | None:
        return self._running.get((principal, turn_id)) or self._finished.get((principal, turn_id))

    def begin(self, turn_id: str, request: TurnRequest, *, attended: bool) -> LiveTurn:
        """The turn with this id, which starts unless it has."""
        principal = request.principal
        if turn := self.find(principal, turn_id):
            return turn
        is_guest = not isinstance(principal, Operator)
        if is_guest and sum(whose == principal for whose, _ in self._running) >= TURNS_PER_GUEST:
            raise LimitError(f"You have {TURNS_PER_GUEST} turns under way. Wait for one to end.")
        turn = self._running[principal, turn_id] = LiveTurn(self._host, request, attended)
        turn.task.add_done_callback(lambda _task: self._retire((principal, turn_id)))
        return turn

    async def aclose(self) -> None:
        tasks = [turn.task for turn in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _retire(self, key: _Key) -> None:
        self._finished[key] = self._running.pop(key)
        if len(self._finished) > _KEPT:
            self._finished.popitem(last=False)
