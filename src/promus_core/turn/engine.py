"""Starts turns: in order within a session, also across processes, and concurrent otherwise."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.brain import Brain
from promus_core.config import Config
from promus_core.errors import ConfigError, LimitError
from promus_core.ledger import Ledger
from promus_core.pause import Pause
from promus_core.principals import Principal
from promus_core.state import State
from promus_core.tools import Caller, PathGuard, Toolbox, ToolRunner
from promus_core.tracing import span
from promus_core.turn.budget import Budget
from promus_core.turn.calls import CallBatch
from promus_core.turn.events import Event, Reply
from promus_core.turn.loop import Turn
from promus_core.turn.output import OutputFormat
from promus_core.turn.prefix import PrefixBuilder
from promus_core.turn.sessions import Sessions
from promus_core.turn.thinker import Thinker

MAX_PROMPT_CHARACTERS = 4_000_000
MAX_SESSION_NAME_LENGTH = 256


def _clean_text(text: str) -> str:
    if not isinstance(text, str) or not text or text.isspace():
        raise ConfigError("There is nothing to ask: the message must be some text.")
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise LimitError(f"The message is over {MAX_PROMPT_CHARACTERS:,} characters. Send less.")
    return text.encode(errors="replace").decode()


def _session_name(name: str | None) -> str:
    if name is None:
        return os.urandom(6).hex()
    if not (
        isinstance(name, str) and 0 < len(name) <= MAX_SESSION_NAME_LENGTH and name.isprintable()
    ):
        raise ConfigError(
            f"A session's name is 1 to {MAX_SESSION_NAME_LENGTH} printable characters, "
            f"not {name!r:.60}."
        )
    return name


def _check_principal(_request: object, _field: object, principal: Principal) -> None:
    if not isinstance(principal, Principal):
        raise ConfigError(f"{principal!r:.60} is no principal. Pass OPERATOR or Guest(id).")


@attrs.frozen(kw_only=True)
class TurnRequest:
    text: str = attrs.field(converter=_clean_text)
    session: str = attrs.field(converter=_session_name)
    principal: Principal = attrs.field(validator=_check_principal)
    output: OutputFormat[Any] | None = None
    launch_folder: Path | None = None
    plugin: str | None = None
    """The plugin whose listener began the turn, which makes it unattended."""
    key: str | None = None
    """Makes the turn resumable: asking again with the same key continues it."""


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
    log: ActivityLog
    brain: Callable[[], Brain]
    recover: Callable[[str], str | None]

    async def run(self, request: TurnRequest, emit: Callable[[Event], None]) -> Reply[Any]:
        principal, name = request.principal, request.session
        guard = PathGuard(self.config, principal, request.launch_folder)
        caller = Caller(principal, name, self.toolbox.offered_to(principal), guard)
        budget = Budget(self.config, self.ledger, self.pause, principal, name, request.plugin)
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
                    reply = await turn.run(request.text, request.output, request.key)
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
