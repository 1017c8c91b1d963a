"""A brain that follows a script, for tests and demonstrations."""

import inspect
import itertools
import re
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import attrs
import msgspec

from promus_core.brain import Block, BrainEvent, Completion, ModelRequest, TextDelta, Usage
from promus_core.tools import api_name
from promus_core.turn import result_text

_BYTES_PER_TOKEN = 4
_WORD = re.compile(r"\s*\S+|\s+")


@attrs.frozen
class Call:
    name: str
    arguments: Mapping[str, Any]


def call(name: str, /, **arguments: Any) -> Call:
    """A step in which the model calls a tool, by its dotted name."""
    return Call(name, arguments)


@attrs.frozen
class SeenRequest:
    """What the model was shown."""

    system: str
    tools: list[dict[str, Any]]
    messages: list[dict[str, Any]]

    def offers(self, name: str) -> bool:
        return any(tool["name"] == api_name(name) for tool in self.tools)

    @property
    def prompt(self) -> str:
        """The latest text in the user's role."""
        for message in reversed(self.messages):
            texts = [block["text"] for block in message["content"] if block["type"] == "text"]
            if message["role"] == "user" and texts:
                return "\n".join(texts)
        return ""

    @property
    def results(self) -> list[str]:
        """The results of the calls just made; empty at the start of a turn."""
        last = self.messages[-1]["content"]
        return [result_text(block) for block in last if block["type"] == "tool_result"]

    @property
    def everything(self) -> str:
        """The whole request as text, to check that something is or is not in it."""
        return msgspec.json.encode(self).decode()


Answer: TypeAlias = str | Call | Sequence[str | Call] | Completion | Exception
Step: TypeAlias = Answer | Callable[[SeenRequest], Answer | Awaitable[Answer]]


class ScriptedBrain:
    """Gives its steps in order, one for each model call, and after them `then` for ever.

    A step is text, a `call(...)`, a list of those, a `Completion`, an exception to raise, or a
    function from the `SeenRequest` to any of these.
    """

    model = "scripted"

    def __init__(
        self,
        *steps: Step,
        then: Step | None = None,
        usd_per_step: Decimal | str = Decimal(0),
        context_window: int = 200_000,
    ) -> None:
        self.context_window = context_window
        self.requests: list[SeenRequest] = []
        self._steps = deque(steps)
        self._then = then
        self._cost = Decimal(usd_per_step)
        self._numbers = itertools.count(1)

    @property
    def results(self) -> list[str]:
        """Every tool result that the model has been given, in order."""
        return [result for request in self.requests for result in request.results]

    def add(self, *steps: Step) -> None:
        self._steps.extend(steps)

    async def complete(
        self, request: ModelRequest, emit: Callable[[BrainEvent], None]
    ) -> Completion:
        messages = [msgspec.json.decode(message) for message in request.messages]
        seen = SeenRequest(request.system, msgspec.json.decode(request.tools), messages)
        self.requests.append(seen)
        step = self._steps.popleft() if self._steps else self._then
        if step is None:
            raise AssertionError(f"The script has no step for model call {len(self.requests)}.")
        answer = step(seen) if callable(step) else step
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Exception):
            raise answer
        completion = answer if isinstance(answer, Completion) else self._compose(answer, request)
        for word in _WORD.findall(completion.text):
            emit(TextDelta(word))
        return completion

    def _compose(
        self, answer: str | Call | Sequence[str | Call], asked: ModelRequest
    ) -> Completion:
        parts = [answer] if isinstance(answer, str | Call) else answer
        content = [self._block(part) for part in parts]
        read = len(asked.system) + len(asked.tools) + sum(map(len, asked.messages))
        written = len(msgspec.json.encode(content))
        usage = Usage(read // _BYTES_PER_TOKEN, written // _BYTES_PER_TOKEN, cost_usd=self._cost)
        wants_tools = any(isinstance(part, Call) for part in parts)
        return Completion(content, "tool_use" if wants_tools else "end_turn", usage)

    def _block(self, part: str | Call) -> Block:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        arguments = msgspec.json.decode(msgspec.json.encode(part.arguments))
        call_id = f"toolu_scripted_{next(self._numbers)}"
        return {"type": "tool_use", "id": call_id, "name": api_name(part.name), "input": arguments}
