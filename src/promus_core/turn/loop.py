"""One turn: think, run the tools, and again, until the model answers."""

from collections.abc import Callable
from typing import Any

from promus_core.brain import BrainUnavailable, Completion, Retrying
from promus_core.errors import BrainError, LimitError
from promus_core.shapes import ShapeError
from promus_core.state import State
from promus_core.turn.budget import Budget
from promus_core.turn.calls import CallBatch
from promus_core.turn.errors import PausedError
from promus_core.turn.events import Event, Reply
from promus_core.turn.messages import Kind, Message, blocks_of, text_of
from promus_core.turn.output import MAX_CORRECTIONS, OutputFormat
from promus_core.turn.request import TurnRequest
from promus_core.turn.session import Session
from promus_core.turn.thinker import Thinker

# Or the model would take a stopped request for a part of the next one, and carry it out.
_LEFT_UNFINISHED = "That turn ended without an answer. Do not take it up again unless asked to."


class Turn:
    def __init__(
        self,
        state: State,
        session: Session,
        thinker: Thinker,
        calls: CallBatch,
        budget: Budget,
        model: str,
        emit: Callable[[Event], None],
    ) -> None:
        self._state = state
        self._session = session
        self._thinker = thinker
        self._calls = calls
        self._budget = budget
        self._model = model
        self._emit = emit

    async def run(self, request: TurnRequest) -> Reply[Any]:
        """A turn that has run before under the same `key` resumes; it never starts over."""
        session, key = self._session, request.key
        self._calls.close_interrupted()
        start = None if key is None else session.start_of(key)
        if start is None:
            self._budget.check()
            if session.last_kind in (Kind.PROMPT, Kind.RESULTS, Kind.PAUSED):
                session.append(Message.of_text(Kind.NOTE, _LEFT_UNFINISHED))
            start = session.length
            session.append(request.prompt(), turn_key=key)
        elif (answer := self._earlier_answer(start)) is not None:
            return self._reply(answer)

        try:
            return await self._converse(request.output)
        except PausedError:
            raise
        except (BrainUnavailable, LimitError):
            if not request.patient and session.length == start + 1:
                session.withdraw(start)  # so that asking again does not ask twice
            raise
        except BrainError:
            self._withdraw(start)
            raise

    async def _converse(self, output: OutputFormat[Any] | None) -> Reply[Any]:
        corrections = 0
        while True:
            completion = await self._thinker.think()
            self._budget.steps += 1
            kind = self._commit(completion)
            if kind is Kind.CALLS:
                await self._calls.run([b for b in completion.content if b["type"] == "tool_use"])
            elif kind is Kind.ANSWER:
                try:
                    value = output.parse(completion.text) if output else None
                except ShapeError as error:
                    corrections += 1
                    self._ask_for_correction(error, corrections)
                else:
                    return self._reply(completion.text, value, completion.stop_reason)

    def _commit(self, completion: Completion) -> Kind:
        """Store the model's message and its cost together, before any of its tools starts."""
        wants_tools = completion.stop_reason == "tool_use"
        content = [
            block
            for block in completion.content
            if (block["type"] != "text" or block["text"].strip())
            and (block["type"] != "tool_use" or wants_tools)
        ]
        if any(block["type"] == "tool_use" for block in content):
            kind = Kind.CALLS
        else:
            kind = Kind.PAUSED if completion.stop_reason == "pause_turn" else Kind.ANSWER
        with self._state.transaction():
            self._budget.charge(completion.usage, self._model)
            if kind is not Kind.ANSWER or completion.text.strip():
                measured = completion.usage.total_tokens
                self._session.append(Message.of(kind, content), measured_tokens=measured)
        return kind

    def _ask_for_correction(self, error: ShapeError, attempt: int) -> None:
        if attempt > MAX_CORRECTIONS:
            raise BrainError(f"The model's answer did not fit the output type: {error}") from error
        note = f"That does not fit the schema: {error} Reply with the corrected JSON alone."
        self._session.append(Message.of_text(Kind.NOTE, note))
        self._emit(Retrying("The answer did not fit the output type."))

    def _earlier_answer(self, start: int) -> str | None:
        """The answer of the turn that began at `start`, or None if that turn can go on."""
        entries = self._session.entries(start)
        if not entries or entries[0].seq != start:
            raise BrainError("This message has failed before. Send it again, or rephrase it.")
        for entry in entries[1:]:
            if entry.kind is Kind.ANSWER:
                return text_of(entry.body)
            if entry.kind is Kind.PROMPT:
                raise BrainError("The turn was interrupted, and the session has moved on since.")
        return None

    def _withdraw(self, start: int) -> None:
        """Take back a turn that the model cannot get past, or it would fail every later one."""
        ran = [
            block["name"]
            for entry in self._session.entries(start)
            if entry.kind is Kind.CALLS
            for block in blocks_of(entry.body)
            if block["type"] == "tool_use"
        ]
        with self._state.transaction():
            self._session.withdraw(start)
            if ran:
                note = f"A request failed and was removed, after these calls: {', '.join(ran)}."
                self._session.append(Message.of_text(Kind.NOTE, note))

    def _reply(self, text: str, output: object = None, stop_reason: str = "") -> Reply[Any]:
        budget, truncated = self._budget, stop_reason == "max_tokens"
        return Reply(text, self._session.name, budget.usage, budget.steps, output, truncated)
