"""Runs one message's tool calls, and sees that each gets a result whatever happens."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from promus_core.approvals import Effect
from promus_core.brain import Block
from promus_core.tools import Caller, Tool, ToolCall, ToolResult, ToolRunner
from promus_core.turn.budget import Budget
from promus_core.turn.events import Event, ToolFinished, ToolStarted
from promus_core.turn.messages import Kind, Message, blocks_of
from promus_core.turn.session import Session

_SAFE_TOGETHER = (None, Effect.READ, Effect.NETWORK)
_UNKNOWN = "Interrupted: outcome unknown. Check what happened before you repeat the call."


class CallBatch:
    """`recover` gives what is on record about an interrupted call, such as a payment's state."""

    def __init__(
        self,
        session: Session,
        caller: Caller,
        runner: ToolRunner,
        recover: Callable[[str], str | None],
        budget: Budget,
        emit: Callable[[Event], None],
    ) -> None:
        self._session = session
        self._caller = caller
        self._runner = runner
        self._recover = recover
        self._budget = budget
        self._emit = emit

    async def run(self, blocks: Sequence[Block]) -> None:
        """`blocks` are the calls in the session's last message, which is already stored."""
        calls = [self._caller.read_call(block) for block in blocks]
        results: dict[int, Block] = {}

        async def run_one(position: int) -> None:
            call, tool = calls[position]
            self._emit(ToolStarted(call))
            key = self._session.call_key(position)
            if self._budget.is_paused:
                result = ToolResult.failure(f"{call.name} was not run: the agent was paused.")
            else:
                result = await self._runner.run(call, tool, self._caller, key)
            results[position] = result.as_block(call.id)
            if len(results) < len(calls):
                self._session.keep_early_result(position, results[position])
            self._emit(ToolFinished(call, result.ok, result.text))

        try:
            for group in _groups(calls):
                if len(group) == 1:
                    await run_one(group[0])
                    continue
                async with asyncio.TaskGroup() as tasks:
                    for position in group:
                        tasks.create_task(run_one(position))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        self._store(blocks, results)

    def close_interrupted(self) -> None:
        """Answer the calls that a cancelled or killed turn left open. None runs again."""
        if self._session.last_kind is Kind.CALLS:
            content = blocks_of(self._session.history[-1])
            blocks = [block for block in content if block["type"] == "tool_use"]
            self._store(blocks, self._session.early_results())

    def _store(self, blocks: Sequence[Block], results: dict[int, Block]) -> None:
        content = [
            results.get(position) or self._interrupted(position).as_block(block["id"])
            for position, block in enumerate(blocks)
        ]
        self._session.append(Message.of(Kind.RESULTS, content))

    def _interrupted(self, position: int) -> ToolResult:
        known = self._recover(self._session.call_key(position))
        return ToolResult.of(f"Interrupted. {known}") if known else ToolResult.failure(_UNKNOWN)


def _groups(calls: Sequence[tuple[ToolCall, Tool | None]]) -> Iterator[list[int]]:
    """Neighbours that only read run together. A call that changes things runs alone, in order."""
    together: list[int] = []
    for position, (call, _tool) in enumerate(calls):
        if call.effect in _SAFE_TOGETHER:
            together.append(position)
            continue
        if together:
            yield together
        together = []
        yield [position]
    if together:
        yield together
