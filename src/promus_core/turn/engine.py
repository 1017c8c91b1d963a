"""Starts turns: in order within a session, also across processes, and concurrent otherwise."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.brain import Brain
from promus_core.config import Config
from promus_core.ledger import Ledger
from promus_core.notices import Notices
from promus_core.pause import Pause
from promus_core.principals import Principal
from promus_core.state import State
from promus_core.tools import Caller, PathGuard, Toolbox, ToolRunner
from promus_core.tracing import span
from promus_core.turn.budget import Budget
from promus_core.turn.calls import CallBatch
from promus_core.turn.events import Event, Reply
from promus_core.turn.loop import Turn
from promus_core.turn.messages import BYTES_PER_TOKEN
from promus_core.turn.prefix import PrefixBuilder
from promus_core.turn.request import TurnRequest
from promus_core.turn.session import Session
from promus_core.turn.sessions import Sessions
from promus_core.turn.thinker import Thinker


@attrs.frozen(kw_only=True)
class ContextSize:
    """How much of the model's window a session fills. `tokens` is the provider's latest count,
    and the shares of `system` and `tools` in it are estimates."""

    model: str
    window: int
    compacts_at: int
    tokens: int
    system: int
    tools: int
    messages: int
    """How many the model still sees word for word."""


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
        budget = self._budget(request)
        brain = self.brain()
        outcome = "cancelled"
        try:
            with span("invoke_agent", self.config.name):
                async with self.sessions.open(principal, name) as session:
                    thinker = self._thinker(brain, session, caller, budget, emit)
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

    async def compact(self, name: str, principal: Principal, launch_folder: Path | None) -> int:
        """Fold all but the last message into a summary, and return how many that were."""
        terms = _terms(name, principal, launch_folder)
        if self.sessions.size(name, principal)[1] < 2:
            return 0
        budget = self._budget(terms)
        budget.check()
        async with self.sessions.open(principal, name) as session:
            thinker = self._thinker(
                self.brain(), session, self._caller(terms), budget, lambda _: None
            )
            return await thinker.compact(forced=True)

    def context_size(
        self, name: str, principal: Principal, launch_folder: Path | None
    ) -> ContextSize:
        caller, brain = self._caller(_terms(name, principal, launch_folder)), self.brain()
        system = len(self.prefixes.system_prompt(caller)) // BYTES_PER_TOKEN
        tools = len(caller.toolset.declarations) // BYTES_PER_TOKEN
        tokens, messages = self.sessions.size(name, principal)
        return ContextSize(
            model=brain.model,
            window=brain.context_window,
            compacts_at=int(self.config.brain.compaction.threshold * brain.context_window),
            tokens=tokens or system + tools,
            system=system,
            tools=tools,
            messages=messages,
        )

    def _budget(self, request: TurnRequest) -> Budget:
        return Budget(
            self.config, self.state, self.ledger, self.pause, self.notices, request, self.halt
        )

    def _thinker(
        self,
        brain: Brain,
        session: Session,
        caller: Caller,
        budget: Budget,
        emit: Callable[[Event], None],
    ) -> Thinker:
        self.prefixes.keep_current(session, caller, brain.model)
        renew = partial(self.prefixes.system_prompt, caller)
        return Thinker(brain, self.config.brain, session, caller, budget, renew, emit)

    def _caller(self, request: TurnRequest) -> Caller:
        config, toolset = self.config, self.toolbox.offered_to(request.principal)
        if request.approvals:
            approvals = attrs.evolve(config.approvals, mode=request.approvals)
            config = config.replace(approvals=approvals)
        if request.tools is not None:
            toolset = toolset.narrowed(request.tools)
        guard = PathGuard(config, request.principal, request.launch_folder)
        return Caller(request.principal, request.session, toolset, guard, config, request.mode)


def _terms(name: str, principal: Principal, launch_folder: Path | None) -> TurnRequest:
    """Those of an ordinary turn, for work on a session that sends no prompt."""
    return TurnRequest(
        text="unsent", session=name, principal=principal, launch_folder=launch_folder
    )
