"""Pytest fixtures. Load them with `-p promus_core.testing.fixtures`; they need pytest-asyncio."""

import asyncio
import itertools
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TypeAlias

import pytest
import pytest_asyncio

import promus_core
from promus_core import Config, Runtime
from promus_core.testing.clock import ManualClock

AgentFactory: TypeAlias = Callable[..., Awaitable[Runtime]]


@pytest.fixture
def promus_home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty `PROMUS_HOME`, so that no test touches a real agent."""
    monkeypatch.setenv("PROMUS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def clock() -> ManualClock:
    """The time of every agent and of the devnet in this test. Move it with `advance(seconds)`."""
    return ManualClock()


@pytest_asyncio.fixture
async def make_agent(promus_home: Path, clock: ManualClock) -> AsyncIterator[AgentFactory]:
    """`await make_agent(config=None, **options)` opens a `Runtime`, and closes it afterwards."""
    async with AsyncExitStack() as agents:

        async def make(config: Config | None = None, **options: Any) -> Runtime:
            runtime = Runtime(config or Config(), **{"clock": clock, **options})
            return await agents.enter_async_context(runtime)

        yield make


@pytest.fixture(scope="session")
def devnet_template(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A devnet with the contracts deployed, made once and copied for each test."""
    folder = tmp_path_factory.mktemp("devnet")
    _advance(folder, 0)
    return folder


@pytest.fixture
def devnet(
    promus_home: Path, devnet_template: Path, clock: ManualClock, monkeypatch: pytest.MonkeyPatch
) -> Path:
    """A throwaway devnet's folder. Settings that point at a real network or store are hidden."""
    for name in list(os.environ):
        if name.startswith(("PROMUS_RPC", "PROMUS_OPERATOR", "PROMUS_STORAGE", "PROMUS_IPFS")):
            monkeypatch.delenv(name)
    folder = promus_home.with_name("devnet")
    shutil.copytree(devnet_template, folder)
    monkeypatch.setenv("PROMUS_DEVNET", str(folder))
    clock.followers.append(lambda seconds: _advance(folder, seconds))
    return folder


@pytest.fixture
def make_funded_agent(devnet: Path, make_agent: AgentFactory) -> AgentFactory:
    """`await make_funded_agent(settings=None, **options)` mints an agent that holds 1 ETH.

    `settings` holds arguments of `Config`, such as `{"plugins": ["onchain"]}`.
    """
    numbers = itertools.count(1)

    async def make(settings: dict[str, Any] | None = None, **options: Any) -> Runtime:
        config = await promus_core.create_agent(f"agent-{next(numbers)}", plugins=())
        return await make_agent(config.replace(**(settings or {})), **options)

    return make


def _advance(folder: Path, seconds: int) -> None:
    async def advance() -> None:
        async with promus_core.Devnet(folder) as chain:
            await chain.advance(seconds)

    with ThreadPoolExecutor(1) as thread:  # the caller may or may not be inside an event loop
        thread.submit(asyncio.run, advance()).result()
