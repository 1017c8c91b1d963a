"""Starts turns: in order within a session, also across processes, and concurrent otherwise."""

import asyncio
from collections.abc import Callable
from typing import Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.brain import Brain
from promus_core.config import Config
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.state import State
from promus_core.tools import Caller, PathGuard, Toolbox, ToolRunner
from promus_core.tracing import span
from promus_core.turn.budget import Budget
from promus_core.turn.calls import CallBatch
from promus_core.turn.events import Event, Reply
from promus_core.turn.loop import Turn
from promus_core.turn.prefix import PrefixBuilder
from promus_core.turn.request import TurnRequest
from promus_core.turn.sessions import Sessions
from promus_core.turn.thinker import Thinker


@attrs.frozen(kw_only=True)
class Engine:
    config: Config
    state: State
    sessions: Sessions
    prefixes: PrefixBuilder
    toolbox: Toolbox
    runner: ToolRunner
    ledger: Ledger
    pause: Pause
    notices: Notices
    log: ActivityLog
    brain: Callable[[], Brain]
    recover: Callable[[str], str | None]
    halt: asyncio.Event = attrs.field(factory=asyncio.Event)
    """Once it is set, every turn pauses before its next model call or tool call."""

    async def run(self, request: TurnRequest, emit: Callable[[Event], None]) -> Reply[Any]:
        principal, name = request.principal, request.session
        caller = self._caller(request)
        budget = Budget(
            self.config, self.state, self.ledger, self.pause, self.notices, request, self.halt
        )
        brain = self.brain()
        outcome = "cancelled"
        try:
            with span("invoke_agent", self.config.name):
                async with self.sessions.open(principal, name) as session:
                    self.prefixes.keep_current(session, caller, brain.model)
                    thinker = Thinker(
                        brain,
                        self.config.brain,
                        session,
                        caller,
                        budget,
                        lambda: self.prefixes.system_prompt(caller),
                        emit,
                    )
                    calls = CallBatch(session, caller, self.runner, self.recover, budget, emit)
                    turn = Turn(self.state, session, thinker, calls, budget, brain.model, emit)
                    reply = await turn.run(request)
            budget.close()
            outcome = "answered"
        except Exception as error:
            outcome = type(error).__name__
            raise
        finally:
            self.log.record(
                "turn",
                principal=principal.key,
                outcome=outcome,
                steps=budget.steps,
                tokens=budget.usage.total_tokens,
            )
        return reply

    def _caller(self, request: TurnRequest) -> Caller:
        config, toolset = self.config, self.toolbox.offered_to(request.principal)
        if request.approvals:
            approvals = attrs.evolve(config.approvals, mode=request.approvals)
            config = config.replace(approvals=approvals)
        if request.tools is not None:
            toolset = toolset.narrowed(request.tools)
        guard = PathGuard(config, request.principal, request.launch_folder)
        return Caller(request.principal, request.session, toolset, guard, config)
