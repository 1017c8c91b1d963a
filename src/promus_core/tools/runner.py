"""Runs one tool call: validate, pass the gate, run under a deadline, and never raise."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from promus_core.activity import ActivityLog
from promus_core.approvals import Effect
from promus_core.config import Config
from promus_core.context import PluginContext
from promus_core.errors import PromusError, ToolError
from promus_core.origin import Origin, current_origin
from promus_core.principals import Operator, Principal
from promus_core.redaction import redact
from promus_core.services import Services
from promus_core.shapes import ShapeError, suggestion
from promus_core.tools.context import ToolContext
from promus_core.tools.definition import Tool
from promus_core.tools.gate import Gate, Mode
from promus_core.tools.paths import PathGuard
from promus_core.tools.registry import Toolset
from promus_core.tools.results import ToolResult
from promus_core.tracing import span

logger = logging.getLogger(__name__)


@attrs.frozen
class ToolCall:
    """A call that the model made. `name` is the tool's dotted name."""

    id: str
    name: str
    arguments: Mapping[str, Any]
    effect: Effect | None


@attrs.frozen
class Caller:
    """Whose calls these are, for the length of one turn."""

    principal: Principal
    session: str
    toolset: Toolset
    guard: PathGuard
    config: Config
    """The agent's, with the turn's own approval mode."""
    mode: Mode

    def read_call(self, block: Mapping[str, Any]) -> tuple[ToolCall, Tool | None]:
        tool = self.toolset.by_api_name.get(block["name"])
        name, effect = (tool.name, tool.effect) if tool else (block["name"], None)
        return ToolCall(block["id"], name, block["input"], effect), tool


class ToolRunner:
    def __init__(
        self, gate: Gate, log: ActivityLog, plugins: Mapping[str, PluginContext], services: Services
    ) -> None:
        self._gate = gate
        self._log = log
        self._plugins = plugins
        self._services = services

    async def run(self, call: ToolCall, tool: Tool | None, caller: Caller, key: str) -> ToolResult:
        """`key` names this stored call for good."""
        principal = caller.principal
        if tool is None:
            self._record("gate", "?", principal, allowed=False, reason="no such tool")
            hint = suggestion(call.name, caller.toolset.by_api_name)
            return ToolResult.failure(f"There is no tool {call.name!r:.100}. {hint}")
        origin = current_origin.set(Origin(principal, caller.session, tool.plugin, tool.name, key))
        try:
            with span("execute_tool", tool.name) as current:
                result = await self._try(call, tool, caller)
                current.set_attribute("promus.tool.ok", result.ok)
                return result
        finally:
            current_origin.reset(origin)

    async def _try(self, call: ToolCall, tool: Tool, caller: Caller) -> ToolResult:
        principal, plugin = caller.principal, self._plugins[tool.plugin]
        ctx = ToolContext(
            caller.config,
            plugin.plugin,
            plugin.settings,
            self._services,
            principal,
            caller.session,
            caller.guard,
            tuple(caller.toolset.names),
        )
        try:
            arguments = tool.validate(call.arguments)
            verdict = await self._gate.decide(tool, ctx, call.arguments, arguments, caller.mode)
        except ShapeError as error:
            self._record("gate", tool.name, principal, allowed=False, reason="bad arguments")
            return ToolResult.failure(f"Bad arguments: {error} Correct them and call again.")
        except Exception as error:
            self._record("gate", tool.name, principal, allowed=False, reason="refused outright")
            return _explain(error, tool, principal)
        self._record("gate", tool.name, principal, allowed=verdict.allowed, reason=verdict.reason)
        if not verdict.allowed:
            return ToolResult.failure(f"{tool.name} was not run: {verdict.reason}.")

        try:
            result = ToolResult.of(await _invoke(tool, ctx, arguments))
        except (Exception, SystemExit) as error:
            result = _explain(error, tool, principal)
        self._record("tool", tool.name, principal, ok=result.ok)
        return result

    def _record(self, event: str, tool: str, principal: Principal, **outcome: object) -> None:
        self._log.record(event, tool=tool, principal=principal.key, **outcome)


async def _invoke(tool: Tool, ctx: ToolContext, arguments: dict[str, Any]) -> object:
    if tool.context_parameter:
        arguments = {**arguments, tool.context_parameter: ctx}
    seconds = tool.timeout
    if tool.effect is Effect.SPEND:  # the wallet may have to wait for the operator
        seconds += ctx.config.approvals.expiry_seconds
    try:
        async with asyncio.timeout(seconds) as deadline:
            if tool.is_async:
                return await tool.function(**arguments)
            value = await _in_thread(lambda: tool.function(**arguments))
            return await value if inspect.isawaitable(value) else value
    except TimeoutError as error:
        if not deadline.expired():
            raise
        raise ToolError(
            f"{tool.name} timed out after {seconds:g} seconds. Its outcome is unknown."
        ) from error
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise ToolError(f"{tool.name} cancelled itself. Its outcome is unknown.") from error


def _in_thread(function: Callable[[], object]) -> "asyncio.Future[object]":
    """A thread of its own: a hung tool must neither starve a shared pool nor block the exit."""
    outcome: concurrent.futures.Future[object] = concurrent.futures.Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except (StopIteration, SystemExit) as error:  # which a future cannot carry safely
                outcome.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(outcome)


def _explain(error: BaseException, tool: Tool, principal: Principal) -> ToolResult:
    if isinstance(error, PromusError):
        return ToolResult.failure(str(error))
    logger.error("The tool %s failed", tool.name, exc_info=error)
    # An unplanned exception can quote anybody's data, so only the operator's model reads it.
    detail = f": {redact(str(error)[:2000])}" if isinstance(principal, Operator) else "."
    return ToolResult.failure(f"{tool.name} failed with {type(error).__name__}{detail}")
