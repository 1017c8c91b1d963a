"""Keeps a `Runtime` open and serving, and replaces it when the agent's settings change."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from promus_core.active_host import was_active
from promus_core.brain import Brain
from promus_core.config import Config
from promus_core.desk import ApprovalDesk
from promus_core.errors import PromusError
from promus_core.gateway.client import GatewayError, GatewayGone
from promus_core.notices import Notices
from promus_core.runtime import Runtime
from promus_core.state import State

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 30
SYNC_SECONDS = 45

_POLL_SECONDS = 1
_SETTLING_SECONDS = 3
_RETRY_SECONDS = 60
_BROKEN = "core:settings broken"


class Host:
    """`reload` gives the settings as they are now. `options` are those of `Runtime`."""

    def __init__(
        self, config: Config, reload: Callable[[], Config], options: Mapping[str, Any]
    ) -> None:
        self._config = config
        self._reload = reload
        self._options = options
        self._seen = self._stamp()
        self._nudge = asyncio.Event()
        self._settled = asyncio.Event()
        self._agent: Runtime | None = None
        self.problem: str | None = None
        """Why no agent is open, though the gateway runs."""
        self.is_stopping = False

    async def agent(self) -> Runtime:
        """The agent, with the settings that are on disk at this moment."""
        if self._settled.is_set() and not self.is_stopping and self._stamp() != self._seen:
            self._settled.clear()
            self._nudge.set()
        await self._settled.wait()
        if self.is_stopping:
            raise GatewayGone("The gateway is stopping. Start it again.")
        if self._agent is None:
            raise GatewayError(f"The gateway cannot open the agent. {self.problem}")
        return self._agent

    @property
    def current(self) -> Runtime | None:
        """The agent, without waiting for it. None while it drains or reopens."""
        return self._agent

    def is_current(self, agent: Runtime) -> bool:
        return agent is self._agent

    def stop(self) -> None:
        self.is_stopping = True
        self._settled.set()
        self._nudge.set()

    async def run(self) -> None:
        """Until `stop`. An agent that will not open is an error at first, and later a problem."""
        await self._serve()
        while not self.is_stopping:
            try:
                self._seen = self._stamp()
                self._config = self._reload()
                await self._serve()
            except PromusError as error:
                logger.error("Nothing is served until this is mended: %s", error)
                self.problem = str(error)
                self._settled.set()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_RETRY_SECONDS):
                        await self._wait_for_change()

    async def _serve(self) -> None:
        async with Runtime(self._config, **self._options) as agent:
            self._warm_up(agent)
            with agent.approvals.answered_by(agent.require(ApprovalDesk).wait):
                serving = asyncio.create_task(agent.serve())
            serving.add_done_callback(lambda _task: self._nudge.set())
            try:
                state = agent.require(State)
                await _until(lambda: agent.is_serving or serving.done() or not was_active(state))
                self._agent, self.problem = agent, None
                logger.info("Serving %s", self._config.name)
                await self._keep_open(agent, serving)
            finally:
                self._agent = None
                serving.cancel()
                await asyncio.wait([serving])
            if self.is_stopping:
                await _sync(agent)

    def _warm_up(self, agent: Runtime) -> None:
        """Load the slow libraries before anyone waits, and find a missing key before it matters."""
        agent.require(Notices).resolve(_BROKEN)
        agent.require(Brain)
        if self._config.identity:
            logger.info("Unlocked the wallet %s", agent.wallet.address)

    async def _keep_open(self, agent: Runtime, serving: "asyncio.Task[None]") -> None:
        while True:
            self._settled.set()
            await self._wait_for_change(serving)
            if serving.done():
                serving.result()
            if self.is_stopping or serving.done():
                break
            self._settled.clear()
            if await self._needs_reopening(agent):
                break
        self._agent = None
        logger.info("Draining, to %s", "stop" if self.is_stopping else "take up new settings")
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await agent.drain(at_once=not self.is_stopping)

    async def _needs_reopening(self, agent: Runtime) -> bool:
        before, self._seen = self._seen, self._stamp()
        try:
            fresh = self._reload()
        except PromusError as error:
            notices = agent.require(Notices)
            notices.notify(_BROKEN, f"The gateway serves nothing until this is mended: {error}")
            await _until(lambda: not notices.open(untold=True), seconds=1)
            return True
        # The wallet reads allowances from the file for each payment.
        is_same = fresh.replace(allowances=()) == self._config.replace(allowances=())
        return not (is_same and before[1:] == self._seen[1:])

    async def _wait_for_change(self, serving: "asyncio.Task[None] | None" = None) -> None:
        while not (self.is_stopping or (serving and serving.done())):
            if self._stamp() != self._seen or not self._settled.is_set():
                return
            self._nudge.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._nudge.wait()

    def _stamp(self) -> tuple[bytes, ...]:
        folder = self._config.folder
        files = (folder.config_file, folder.keys_file, self._config.home / ".env")
        return tuple(map(_digest, files))


def _digest(file: Path) -> bytes:
    try:
        return hashlib.sha256(file.read_bytes()).digest()
    except OSError:
        return b""


async def _until(condition: Callable[[], bool], seconds: float = _SETTLING_SECONDS) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(0.005)


async def _sync(agent: Runtime) -> None:
    if agent.config.identity is None:
        return
    try:
        async with asyncio.timeout(SYNC_SECONDS):
            await agent.sync()
    except (PromusError, TimeoutError) as error:
        logger.warning("Memory is safe on this host but not synced. %s", error)
