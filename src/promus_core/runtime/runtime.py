"""A running agent."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from promus_core.activity import ActivityLog
from promus_core.approvals import Approvals, Approver
from promus_core.brain import Brain
from promus_core.checks import Finding
from promus_core.clock import Clock
from promus_core.config import BrainConfig, Config
from promus_core.desk import ApprovalDesk
from promus_core.errors import ConfigError
from promus_core.files import remove_tree
from promus_core.memory import Memory, Skills
from promus_core.principals import OPERATOR, Operator, Principal
from promus_core.runtime import continuity
from promus_core.runtime.autosync import AutoSync
from promus_core.runtime.relay import Channel, NoticeRelay
from promus_core.runtime.serving import Server
from promus_core.runtime.status import Status, read_status
from promus_core.runtime.wiring import Parts
from promus_core.snapshot import Progress
from promus_core.turn import (
    ContextSize,
    Event,
    OutputFormat,
    Reply,
    Sessions,
    StoppedError,
    TurnOptions,
    TurnRequest,
    TurnStream,
)

if TYPE_CHECKING:
    from promus_core.identity import SyncResult
    from promus_core.wallet import Wallet

T = TypeVar("T")


class Runtime:
    """Use it with `async with`. Several can share a process, and several processes one agent.

    Args:
        instructions: The host application's part of the system prompt.
        tools: Typed functions, offered to the operator and to guests.
        plugins: Names or plugin objects, in place of the config's.
        brain: A model provider, in place of the config's. The caller closes it.
        approve: Answers for the operator. Without it, every question is answered no.
        notify: Receives what the operator should know, once for each condition.
        auto_sync: Whether memory syncs in the background and on exit.
    """

    def __init__(
        self,
        config: Config,
        *,
        instructions: str | None = None,
        tools: Iterable[Callable[..., Any]] = (),
        plugins: Iterable[object] | None = None,
        brain: Brain | None = None,
        approve: Approver | None = None,
        notify: Channel | None = None,
        auto_sync: bool = True,
        clock: Clock | None = None,
    ) -> None:
        self.config = config
        self._build = partial(
            Parts,
            config=config,
            instructions=instructions,
            tools=tools,
            plugins=plugins,
            brain=brain,
            approve=approve,
            clock=clock or Clock(),
        )
        self._notify = notify
        self._auto_sync = auto_sync and config.identity is not None
        self._launch_folder: Path | None = None
        self._opened: Parts | None = None
        self._server: Server | None = None
        self._tasks: dict[asyncio.Task[Any], Principal | None] = {}

    async def __aenter__(self) -> Self:
        if self._opened is not None:
            raise ConfigError("This Runtime is already open. Enter it once, and share it.")
        with suppress(FileNotFoundError):  # the folder was deleted under the process
            self._launch_folder = Path.cwd()
        async with AsyncExitStack() as exits:
            parts = self._build(exits)
            self._relay = NoticeRelay(parts, self._notify)
            exits.push_async_callback(self._relay.flush)
            if self._auto_sync:
                exits.push_async_callback(AutoSync(parts).catch_up)
            exits.push_async_callback(self._stop_all)
            self._opened = parts
            self._spawn(self._relay.run())
            if self._auto_sync:
                self._spawn(AutoSync(parts).run())
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self._exits.aclose()

    @property
    def memory(self) -> Memory:
        """The operator's notes. `memory.view(principal)` gives anyone else's."""
        return self._parts.memory

    @property
    def skills(self) -> Skills:
        return self._parts.skills

    @property
    def sessions(self) -> Sessions:
        return self._parts.sessions

    @property
    def activity(self) -> ActivityLog:
        return self._parts.log

    @property
    def approvals(self) -> Approvals:
        return self._parts.approvals

    @property
    def wallet(self) -> "Wallet":
        return self._parts.body.wallet

    @property
    def plugin_problems(self) -> dict[str, str]:
        """Why each plugin that failed to load was left out."""
        return self._parts.plugins.problems

    @property
    def is_serving(self) -> bool:
        """Whether the listeners run here. They do not while another process or host has them."""
        return self._server is not None and self._server.is_running

    def plugin_checks(self) -> dict[str, Callable[[], Awaitable[Finding]]]:
        """The plugins' checks for `promus doctor`, each ready to be awaited."""
        return {
            f"{name}: {title}": partial(check, self._parts.contexts[name])
            for name, plugin in self._parts.plugins.loaded.items()
            for title, check in plugin.checks.checks.items()
        }

    def require(self, service: Callable[..., T]) -> T:
        """A service of the core or of a plugin, as `ctx.require` gives it."""
        return self._parts.services.require(service)

    async def objections_to_handover(self) -> list[str]:
        """Why the plugins think that the agent should not change hands now."""
        parts = self._parts
        reasons = [
            await objection(parts.contexts[name])
            for name, plugin in parts.plugins.loaded.items()
            for objection in plugin.checks.objections
        ]
        return [reason for reason in reasons if reason]

    @overload
    async def ask(
        self, text: str, *, output: type[T], **options: Unpack[TurnOptions]
    ) -> Reply[T]: ...
    @overload
    async def ask(
        self, text: str, *, output: None = ..., **options: Unpack[TurnOptions]
    ) -> Reply[None]: ...
    async def ask(
        self, text: str, *, output: type[Any] | None = None, **options: Unpack[TurnOptions]
    ) -> Reply[Any]:
        """Run one turn.

        Args:
            output: A class that the answer must fit. `reply.output` is its instance.
            session: The conversation to continue. Without it a new one, which the reply names.
            principal: Who is asking; by default the operator.
            images: Pictures that go with the text.
            max_usd: Once the turn has cost this much, the model is not called again.
            tools: Patterns of names that narrow the principal's tools for this turn.
            key: Asking again in the same session with the same key resumes the turn, or
                repeats its answer.
            mode: "plan" runs only tools that read, and "chat" asks before each edit.
        """
        return await self.run(self._request(text, output, options))

    def stream(
        self, text: str, *, output: type[Any] | None = None, **options: Unpack[TurnOptions]
    ) -> TurnStream:
        """Like `ask`, as events. The last is `TurnFinished`, which holds the reply."""
        request = self._request(text, output, options)
        return TurnStream(lambda emit: self._start_turn(request, emit))

    async def run(
        self, request: TurnRequest, emit: Callable[[Event], None] = lambda _event: None
    ) -> Reply[Any]:
        """Like `ask`, for a host that serves callers in several folders, or resumes turns."""
        return await _outcome(self._start_turn(request, emit))

    async def compact(self, session: str, principal: Principal = OPERATOR) -> int:
        """Fold a session into a summary now. Returns how many messages went into it."""
        work = self._parts.engine.compact(session, principal, self._launch_folder)
        return await _outcome(self._spawn(work, principal))

    def context_size(self, session: str, principal: Principal = OPERATOR) -> ContextSize:
        return self._parts.engine.context_size(session, principal, self._launch_folder)

    def switch_model(self, settings: BrainConfig) -> None:
        """Later turns of every session use this model. If it cannot be opened, nothing changes."""
        self._parts.switch_model(settings)
        self.config = self.config.replace(brain=settings)

    async def serve(self) -> None:
        """Run the listeners and answer their messages, until cancelled or closed.

        One process does this for an agent. Another that calls it waits, and takes over.
        """
        serving = self._spawn(self._serve(self._parts))
        with suppress(StoppedError):
            await _outcome(serving)

    async def drain(self, *, at_once: bool = False) -> None:
        """Prepare to close: start no queued message, and wait for the turns under way.

        With `at_once`, each pauses before its next step, to be resumed by its key.
        """
        self.require(ApprovalDesk).withdraw_all()
        if at_once:
            self._parts.engine.halt.set()
        if self._server is not None:
            await self._server.drain()
        while turns := [task for task, principal in self._tasks.items() if principal]:
            await asyncio.wait(turns)

    async def sync(
        self, *, discard_local: bool = False, progress: Progress | None = None
    ) -> "SyncResult":
        """Publish memory and the log now, and take in what other hosts published."""
        return await continuity.sync(self._parts, discard_local=discard_local, progress=progress)

    async def status(self) -> Status:
        return await read_status(self._parts)

    def pause(self) -> None:
        """Stop all spending and all unattended turns, in every process, until `resume`."""
        self._parts.pause.switch(on=True)

    def resume(self) -> None:
        self._parts.pause.switch(on=False)

    async def forget(self, principal: Principal) -> None:
        """Erase a guest's or peer's sessions, notes, files and waiting messages."""
        if isinstance(principal, Operator):
            raise ConfigError("Only a guest or a peer can be forgotten.")
        parts = self._parts
        parts.queue.forget(principal)
        await _stop([task for task, whose in self._tasks.items() if whose == principal])
        await parts.sessions.delete_all(principal)
        parts.approvals.revoke(principal)
        for service in parts.services.having("forget"):
            service.forget(principal)
        parts.memory.forget(principal)
        remove_tree(self.config.folder.workspace(principal))
        parts.state.scrub()
        parts.log.record("forget", principal=principal.key)

    @property
    def _parts(self) -> Parts:
        if self._opened is None:
            raise ConfigError("The agent is not open. Use `async with Runtime(...) as agent`.")
        return self._opened

    def _request(self, text: str, output: type[Any] | None, options: TurnOptions) -> TurnRequest:
        shape = None if output is None else OutputFormat(output)
        return TurnRequest(text=text, output=shape, launch_folder=self._launch_folder, **options)

    def _start_turn(
        self, request: TurnRequest, emit: Callable[[Event], None]
    ) -> "asyncio.Task[Reply[Any]]":
        return self._spawn(self._parts.engine.run(request, emit), request.principal)

    async def _serve(self, parts: Parts) -> None:
        async with parts.locks.hold("serve"):
            self._server = server = Server(parts, self.run)
            try:
                async with self._relay.through(server.channels()):
                    await continuity.while_active(parts, server.run)
            finally:
                self._server = None

    def _spawn(
        self, work: Coroutine[Any, Any, T], principal: Principal | None = None
    ) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks[task] = principal
        task.add_done_callback(self._tasks.pop)
        return task

    async def _stop_all(self) -> None:
        self._opened = None
        # Serving stops first, or it would take its turns' cancellation for their failure.
        await _stop([task for task, principal in self._tasks.items() if principal is None])
        await _stop(list(self._tasks))


async def _outcome(task: "asyncio.Task[T]") -> T:
    """Await a task, without passing its cancellation off as the caller's own."""
    try:
        return await task
    except asyncio.CancelledError:
        caller = asyncio.current_task()
        if caller and caller.cancelling():
            raise
        raise StoppedError from None


async def _stop(tasks: list["asyncio.Task[Any]"]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
