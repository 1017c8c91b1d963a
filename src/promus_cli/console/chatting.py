"""A turn that goes on while the operator looks at other pages."""

import asyncio
import logging

from promus_core import PromusError, Retrying, Runtime, TextDelta, ToolFinished, ToolStarted
from promus_core.desk import ApprovalDesk

logger = logging.getLogger(__name__)


class Turn:
    """It opens and closes `agent`, which then syncs as `promus ask` does."""

    def __init__(self, agent: Runtime, session: str, prompt: str) -> None:
        self.prompt = prompt
        self.draft = ""
        """What the model has said, and the session does not hold yet."""
        self.problem: str | None = None
        self.is_running = True
        self._task = asyncio.create_task(self._run(agent, session))

    def stop(self) -> None:
        if self.is_running:
            self.problem, self.is_running = "You stopped this turn.", False
            self._task.cancel()

    async def aclose(self) -> None:
        self.stop()
        await asyncio.wait([self._task])

    async def _run(self, agent: Runtime, session: str) -> None:
        try:
            async with agent:
                with agent.approvals.answered_by(agent.require(ApprovalDesk).wait):
                    await self._follow(agent, session)
                self.is_running = False
        except PromusError as error:
            self.problem = str(error)
        except Exception:
            logger.exception("A turn failed")
            self.problem = "The turn failed. The console's terminal says why."
        finally:
            self.is_running = False

    async def _follow(self, agent: Runtime, session: str) -> None:
        async with agent.stream(self.prompt, session=session) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    self.draft += event.text
                elif isinstance(event, ToolStarted | ToolFinished | Retrying):
                    self.draft = ""
