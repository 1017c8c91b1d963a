"""Starts `llama-server` for a GGUF file, or finds the one that already serves it.

A server outlives the command that started it, so that the next one does not load the model again.
It listens on loopback only, takes a key that only this home holds, and frees its memory when idle.
"""

import asyncio
import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import attrs
import httpx2
import msgspec
import psutil

from promus_core.brain import BrainUnavailable
from promus_core.brain.models import facts_for
from promus_core.config import ModelConfig
from promus_core.errors import ConfigError
from promus_core.files import write_atomically
from promus_core.locks import Locks
from promus_core.models.files import checked_gguf, models_folder

LOAD_SECONDS = 600
IDLE_SECONDS_BEFORE_SLEEP = 900

_POLL_SECONDS, _STOP_SECONDS = 0.05, 5
# What finds libraries and graphics cards, and tunes speed. The rest may be secret, or open doors.
_TUNING = ("THREADS", "N_GPU_LAYERS", "FLASH_ATTN", "CACHE_TYPE_", "CHAT_TEMPLATE")
_PASSED_ON = (
    *("PATH", "HOME", "TMPDIR", "LD_", "DYLD_", "CUDA_", "HIP_", "HSA_", "VK_", "GGML_"),
    *(f"LLAMA_ARG_{option}" for option in _TUNING),
)


@attrs.frozen
class LocalServer:
    model: str
    pid: int
    born: float
    """Seconds from boot to its start, which tell it from a later process with the same id."""
    port: int
    key: str = attrs.field(repr=False)
    context_window: int | None = None
    """Known once the model is loaded."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_born(process) - self.born) < 1 and str(self.port) in process.cmdline():
                return process
        return None


def running_servers(home: Path) -> list[LocalServer]:
    return [server for file in sorted(_folder(home).glob("*.json")) if (server := _read(file))]


async def start_server(home: Path, settings: ModelConfig) -> LocalServer:
    """The server for a `local` model, ready to answer. A cancelled wait leaves it loading."""
    record = _record(home, settings)
    if (server := _read(record)) and server.context_window:
        return server
    async with Locks(_folder(home)).hold(f"{record.stem}.lock"):
        server = _read(record) or _launch(settings, record)
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                window = await _loaded(server, record.with_suffix(".log"))
        except TimeoutError:
            await asyncio.to_thread(_stop, server)
            raise BrainUnavailable(
                f"{server.model} did not load in {LOAD_SECONDS} s. Choose a smaller model."
            ) from None
        server = attrs.evolve(server, context_window=window)
        write_atomically(record, msgspec.json.encode(server))
    return server


def stop_servers(home: Path) -> list[LocalServer]:
    """Stop the servers that Promus started for this home, each by its process id."""
    servers = running_servers(home)
    for server in servers:
        _stop(server)
    return servers


def server_program() -> str:
    if program := shutil.which(os.environ.get("PROMUS_LLAMA_SERVER") or "llama-server"):
        return program
    raise BrainUnavailable(
        "llama-server is not installed. Install llama.cpp (`brew install llama.cpp`, or from "
        "conda-forge), or set PROMUS_LLAMA_SERVER to its path."
    )


def _launch(settings: ModelConfig, record: Path) -> LocalServer:
    if not settings.model:
        raise ConfigError("Set brain.model to a GGUF file, or run `promus models use`.")
    model, key = checked_gguf(settings.model), secrets.token_hex(24)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [server_program(), "--model", str(model), "--host", "127.0.0.1", "--port", str(port)]
    command += ["--jinja", "--ctx-size", str(facts_for(str(model), settings).context_window)]
    command += ["--sleep-idle-seconds", str(IDLE_SECONDS_BEFORE_SLEEP)]
    if settings.projector:
        command += ["--mmproj", str(checked_gguf(settings.projector))]
    environment = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    with record.with_suffix(".log").open("wb") as log:
        child = subprocess.Popen(
            command,
            env=environment | {"LLAMA_API_KEY": key},
            cwd=record.parent,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    server = LocalServer(str(model), child.pid, _born(psutil.Process(child.pid)), port, key)
    threading.Thread(target=child.wait, daemon=True).start()  # so that it leaves no zombie
    write_atomically(record, msgspec.json.encode(server))
    return server


async def _loaded(server: LocalServer, log: Path) -> int:
    """The context window, which is smaller than asked for if the model was trained on less."""
    headers = {"authorization": f"Bearer {server.key}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False) as client:
        while True:
            with suppress(httpx2.TransportError):
                if (answer := await client.get(f"{server.url}/props")).is_success:
                    return int(answer.json()["default_generation_settings"]["n_ctx"])
            await asyncio.sleep(_POLL_SECONDS)
            if server.process is None:
                lines = log.read_text(errors="replace").splitlines()
                cause = next((line for line in lines if "error" in line.lower()), "no reason given")
                raise BrainUnavailable(f"llama-server stopped ({cause.strip()[:200]}). See {log}.")


def _stop(server: LocalServer) -> None:
    if process := server.process:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            if psutil.wait_procs([process], _STOP_SECONDS)[1]:
                process.kill()


def _born(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()


def _folder(home: Path) -> Path:
    return models_folder(home) / ".servers"


def _record(home: Path, settings: ModelConfig) -> Path:
    served = msgspec.json.encode((settings.model, settings.projector, settings.context_window))
    return _folder(home) / f"{hashlib.sha256(served).hexdigest()[:16]}.json"


def _read(record: Path) -> LocalServer | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        server = msgspec.json.decode(record.read_bytes(), type=LocalServer)
        return server if server.process else None
    return None
