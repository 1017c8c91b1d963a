"""Gets one usable message from the brain, mending what can be mended on the way."""

import logging
from collections.abc import Callable

from promus_core.brain import (
    Brain,
    BrainEvent,
    Completion,
    ContextOverflow,
    ModelRequest,
    Retrying,
    StaleThinking,
    Usage,
)
from promus_core.config import BrainConfig
from promus_core.errors import BrainError
from promus_core.tools import Caller
from promus_core.tracing import span
from promus_core.turn.budget import Budget
from promus_core.turn.compaction import Compactor
from promus_core.turn.events import Compacted, Event
from promus_core.turn.session import Session

logger = logging.getLogger(__name__)

_MAX_MENDS = 3
_LARGEST_OUTPUT = 64_000  # what every current Claude model allows


class Thinker:
    def __init__(
        self,
        brain: Brain,
        settings: BrainConfig,
        session: Session,
        caller: Caller,
        budget: Budget,
        renew_system: Callable[[], str],
        emit: Callable[[Event], None],
    ) -> None:
        self._brain = brain
        self._settings = settings
        self._session = session
        self._caller = caller
        self._budget = budget
        self._renew_system = renew_system
        self._emit = emit
        self._compaction_failed = False

    async def think(self) -> Completion:
        """The result's cost is left for the caller to charge, together with the message."""
        self._budget.check()
        await self._compact_if_due()
        room = self._settings.max_output_tokens
        for mends in range(_MAX_MENDS + 1):
            try:
                completion = await self._ask(self._request(room), self._pass_on)
                if (flaw := _flaw(completion)) is None:
                    return completion
                self._budget.charge(completion.usage, self._brain.model)
                raise flaw
            except (ContextOverflow, StaleThinking, _Unusable) as error:
                if mends == _MAX_MENDS:
                    raise
                if isinstance(error, ContextOverflow):
                    if not await self.compact(forced=True):
                        raise
                elif isinstance(error, StaleThinking):
                    self._session.change_prefix()
                elif isinstance(error, _OutOfRoom):
                    room = max(room, min(room * 2, _LARGEST_OUTPUT))
                self._emit(Retrying(str(error)))
            self._budget.check()
        raise AssertionError("the last attempt returns or raises")

    async def compact(self, *, forced: bool) -> int:
        folded = await self._compactor.compact(self._session, self._renew_system, forced=forced)
        if folded:
            self._emit(Compacted(folded))
        return folded

    @property
    def _compactor(self) -> Compactor:
        # The window can change within a turn, when a fallback takes over.
        return Compactor(self._settings.compaction, self._brain.context_window, self._ask_aside)

    async def _compact_if_due(self) -> None:
        if self._compaction_failed or not self._compactor.is_due(self._session):
            return
        try:
            await self.compact(forced=False)
        except BrainError as error:
            logger.warning("Compaction failed, so the history stays whole: %s", error)
            self._compaction_failed = True

    def _request(self, room: int) -> ModelRequest:
        session = self._session
        tools = self._caller.toolset.declarations
        return ModelRequest(session.prefix.system, tools, tuple(session.history), room)

    async def _ask(self, request: ModelRequest, emit: Callable[[BrainEvent], None]) -> Completion:
        with span("chat", self._brain.model) as current:
            completion = await self._brain.complete(request, emit)
            if current.is_recording():
                usage = completion.usage
                current.set_attributes(
                    {
                        "gen_ai.request.model": self._brain.model,
                        "gen_ai.usage.input_tokens": usage.total_tokens - usage.output_tokens,
                        "gen_ai.usage.output_tokens": usage.output_tokens,
                        "gen_ai.response.finish_reasons": [completion.stop_reason],
                    }
                )
            return completion

    async def _ask_aside(self, request: ModelRequest) -> Completion:
        completion = await self._ask(request, self._charge_only)
        self._budget.charge(completion.usage, self._brain.model)
        return completion

    def _pass_on(self, event: BrainEvent) -> None:
        if isinstance(event, Usage):
            self._charge_only(event)
        else:
            self._emit(event)

    def _charge_only(self, event: BrainEvent) -> None:
        if isinstance(event, Usage):
            self._budget.charge(event, self._brain.model)


class _Unusable(BrainError):
    """A message that must not be stored or acted on, though another try may give a good one."""


class _OutOfRoom(_Unusable):
    pass


def _flaw(completion: Completion) -> BrainError | None:
    match completion.stop_reason:
        case "model_context_window_exceeded":
            return ContextOverflow("The session fills the model's context. Start a new session.")
        case "refusal":
            return BrainError("The model declined to answer. Rephrase the request.")
        case "schema_enforcement_failed":
            return _Unusable("The model's message did not fit a tool's schema. Try again.")
        case "max_tokens" if not completion.text.strip() or any(
            block["type"] == "tool_use" for block in completion.content
        ):
            return _OutOfRoom("The model ran out of room. Raise brain.max_output_tokens.")
    return None
