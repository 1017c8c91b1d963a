"""A child process whose whole tree ends with it, and whose output is bounded."""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import cast

import attrs
import psutil

from promus_core import ToolError

HEAD_BYTES = 10_000
TAIL_BYTES = 20_000  # errors and totals come last

_GRACE_SECONDS = 1


@attrs.frozen(kw_only=True)
class Launch:
    argv: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    network: bool = False
    scratch: str = "commands"
    """Programs share a temporary folder only if they give the same name here."""
    descriptors: Sequence[int] = ()
    """Open files that the program inherits."""
    on_stdout: Callable[[bytes], None] | None = None
    """Takes standard output as it comes, and b"" at its end. Else it joins `Child.output`."""


class Output:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - HEAD_BYTES - TAIL_BYTES) > 0:
            del self._kept[HEAD_BYTES : HEAD_BYTES + excess]
            self._dropped += excess

    @property
    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[:HEAD_BYTES] + gap + self._kept[HEAD_BYTES:]).decode(errors="replace")


class Child(asyncio.SubprocessProtocol):
    def __init__(self, on_stdout: Callable[[bytes], None] | None) -> None:
        self.output = Output()
        self._exited = asyncio.Event()
        self.remarks: list[str] = []
        """What the sandbox had to undo once the program had ended."""
        self._on_stdout = on_stdout or self.output.add
        self._closed = asyncio.Event()

    @property
    def stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    async def finish(self, given: bytes, seconds: float) -> int | None:
        """Give it all of its input, and wait. The exit code, or None if the time runs out."""
        self.stdin.write(given)
        self.stdin.write_eof()
        await _wait(self._exited, seconds)
        return self._transport.get_returncode()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self._on_stdout if fd == 1 else self.output.add)(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._on_stdout(b"")

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    async def end(self, *, supervised: bool) -> None:
        """A supervisor exits by itself once all below it are dead, which is worth waiting for."""
        pid = self._transport.get_pid()
        descendants = [] if self._exited.is_set() else _descendants(pid)  # some leave the group
        if not (supervised and descendants):
            _kill_group(pid)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        await _wait(self._exited, _GRACE_SECONDS)
        _kill_group(pid)
        await _wait(self._closed, _GRACE_SECONDS)
        self._transport.close()


@asynccontextmanager
async def spawn(launch: Launch, *, supervised: bool = False) -> AsyncIterator[Child]:
    child = Child(launch.on_stdout)
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *launch.argv,
            stderr=subprocess.PIPE if launch.on_stdout else subprocess.STDOUT,
            cwd=launch.folder,
            env=launch.env,
            pass_fds=launch.descriptors,
            start_new_session=True,  # a group to end, and no terminal to type into
        )
    )
    try:
        await _to_its_end(starting)
        if isinstance(error := starting.exception(), OSError):
            place = error.filename or launch.argv[0]
            raise ToolError(f"{place}: {error.strerror}. Check that path.") from error
        starting.result()
        yield child
    finally:
        if not starting.cancelled() and starting.exception() is None:
            await _to_its_end(asyncio.create_task(child.end(supervised=supervised)))


async def _to_its_end(task: "asyncio.Task[object]") -> None:
    """Put off cancellation: a start or an end that is cut short leaves processes behind."""
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
