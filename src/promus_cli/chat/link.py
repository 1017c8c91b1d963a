"""The chat's line to the agent.

The agent runs on a thread of its own, so that neither an import nor the devnet can freeze the
input. Turns go to a gateway when there is one.
"""

import asyncio
import base64
import inspect
import logging
import os
import threading
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast, overload

from promus_cli.approver import answer_word
from promus_cli.chat.opening import Options
from promus_core import (
    ApprovalRequest,
    Config,
    ConfigError,
    Decision,
    Notice,
    Runtime,
    TurnFinished,
)
from promus_core.desk import ApprovalDesk
from promus_core.gateway import GatewayClient, GatewayError, GatewayFolder, GatewayGone, as_message
from promus_core.turn import TurnRequest

logger = logging.getLogger(__name__)

T = TypeVar("T")
Message: TypeAlias = dict[str, Any]
Emit: TypeAlias = Callable[[Message], object]

ELSEWHERE = "That works only on the agent's own machine. Run it there."


class Link:
    """`config` is None when the agent is on another machine."""

    def __init__(
        self, config: Config | None, options: Options, notify: Callable[[str], None]
    ) -> None:
        self.config = config
        self._options = options
        self._notify = notify
        self._remote = GatewayClient.remote(options.gateway) if options.gateway else None
        self._exits = AsyncExitStack()
        self._agent: Runtime | None = None
        self._serving: asyncio.Task[None] | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def gateway(self) -> GatewayClient | None:
        """Where a turn would go now."""
        if self.config and not self._options.no_gateway and GatewayFolder(self.config).is_running:
            return GatewayClient.local(self.config)
        return self._remote

    async def open(self) -> None:
        async def tell(notice: Notice) -> None:
            self._notify(notice.message)

        async def enter(config: Config) -> None:
            agent = Runtime(
                config, approve=lambda asked: agent.require(ApprovalDesk).wait(asked), notify=tell
            )
            self._agent = await self._exits.enter_async_context(agent)

        if self.config:
            await self._over_there(partial(enter, self.config))

    async def aclose(self) -> None:
        await self._over_there(self._exits.aclose)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @overload
    async def call(self, work: Callable[[Runtime], Awaitable[T]]) -> T: ...
    @overload
    async def call(self, work: Callable[[Runtime], T]) -> T: ...
    async def call(self, work: Callable[[Runtime], Any]) -> Any:
        """Run `work` with the agent, on its thread."""
        if self._agent is None:
            raise ConfigError(ELSEWHERE)
        return await self._over_there(partial(work, self._agent))

    async def serve_unless_the_gateway_does(self) -> None:
        def adjust(agent: Runtime) -> None:
            if not GatewayFolder(agent.config).is_running:
                if self._serving is None:
                    self._serving = asyncio.create_task(agent.serve())
                    loss = "Messages and schedules are not served"
                    self._serving.add_done_callback(partial(warn_of_failure, loss))
            elif self._serving:
                self._serving.cancel()
                self._serving = None

        await self.call(adjust)

    async def pending(self) -> dict[str, ApprovalRequest | None]:
        """Each waiting request by its id: None if it is on the screen of whoever began its turn."""
        if self._remote:
            plain = await asyncio.to_thread(self._remote.approvals)
            return dict.fromkeys(waiting["id"] for waiting in plain)
        waiting = await self.call(lambda agent: agent.require(ApprovalDesk).pending())
        return {one.id: None if one.attended else one.request for one in waiting}

    async def settle(self, key: str, answer: bool | Decision) -> bool:
        if self._remote:
            return await asyncio.to_thread(self._remote.settle, key, answer_word(answer))
        return await self.call(lambda agent: agent.require(ApprovalDesk).settle(key, answer))

    async def turn(self, request: TurnRequest, emit: Emit) -> None:
        """`emit` is called on another thread. Cancelling this stops the turn."""
        if gateway := self.gateway:
            try:
                return await self._attached(gateway, request, emit)
            except GatewayGone:
                if self._remote:
                    raise
            emit({"type": "retrying", "reason": "The gateway went away, so the turn goes on here."})
        return await self.call(partial(_run_here, request, emit))

    async def _attached(self, gateway: GatewayClient, request: TurnRequest, emit: Emit) -> None:
        turn_id, stopped = cast(str, request.key), threading.Event()
        folder = None if self._remote else request.launch_folder
        fields = {
            "text": request.text,
            "session": request.session,
            "images": [
                {"data": base64.b64encode(image.data).decode(), "media_type": image.media_type}
                for image in request.images
            ],
            "folder": folder and os.fspath(folder),
            "approvals": request.approvals,
            "mode": request.mode,
            "attended": True,
        }

        def follow() -> None:
            with closing(gateway.turn(turn_id, **fields)) as messages:
                for message in messages:
                    if stopped.is_set():  # before the gateway knew of the turn
                        return
                    emit(message)

        try:
            await asyncio.to_thread(follow)
        except asyncio.CancelledError:
            stopped.set()
            with suppress(GatewayError):
                await asyncio.to_thread(gateway.stop_turn, turn_id)
            raise

    async def _over_there(self, work: Callable[[], Any]) -> Any:
        async def run() -> Any:
            result = work()
            return await result if inspect.isawaitable(result) else result

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), self._loop))


async def _run_here(request: TurnRequest, emit: Emit, agent: Runtime) -> None:
    def show(asked: ApprovalRequest) -> None:
        emit({"type": "approval", "request": asked.as_plain()})

    emit({"type": "started"})
    with agent.approvals.answered_by(partial(agent.require(ApprovalDesk).wait, show=show)):
        reply = await agent.run(request, lambda event: cast(None, emit(as_message(event))))
    emit(as_message(TurnFinished(reply)))


def warn_of_failure(loss: str, task: "asyncio.Task[None]") -> None:
    if not task.cancelled() and (error := task.exception()):
        logger.warning("%s: %s", loss, error)
