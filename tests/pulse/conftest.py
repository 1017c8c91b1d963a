import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web

from promus_core import Config, create_agent
from promus_core.devnet import open_chain
from promus_core.wallet import open_operator
from promus_plugin_onchain.pulse.swaps import add_uniswap
from pulse.actors import uniswap_folder


@pytest.fixture(autouse=True)
def no_trading_key(monkeypatch):
    monkeypatch.delenv("UNISWAP_API_KEY", raising=False)


@pytest.fixture(scope="session")
def minted(tmp_path_factory, devnet_template):
    """A home with a devnet and one agent, made once: minting and deploying are slow."""
    home = tmp_path_factory.mktemp("pulse") / "home"
    shutil.copytree(devnet_template, home / "devnet")
    settings = {"imports": {"claude_code": False}}
    finish(create_agent("trader", home=home, plugins=["onchain"], settings=settings))
    return home


@pytest.fixture(scope="session")
def with_uniswap(tmp_path_factory, minted):
    folder = uniswap_folder()
    home = shutil.copytree(minted, tmp_path_factory.mktemp("uniswap") / "home")

    async def add(config):
        async with open_chain(config) as chain, open_operator(config, chain) as operator:
            return await add_uniswap(chain, operator, folder)

    return home, finish(add(Config(home=home)))


def finish(coroutine):
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as thread:
        for name in ("DEVNET", "RPC_URL", "OPERATOR_KEY", "OPERATOR_KEYSTORE", "STORAGE_BACKEND"):
            patch.delenv(f"PROMUS_{name}", raising=False)
        return thread.submit(asyncio.run, coroutine).result()


def _copy(template, home, devnet):
    shutil.copytree(template, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("devnet"))
    shutil.rmtree(devnet)
    shutil.copytree(template / "devnet", devnet)


@pytest.fixture
def agent_home(minted, home, devnet):
    _copy(minted, home, devnet)


@pytest.fixture
def pool(with_uniswap, home, devnet):
    """The agent's devnet has a pool of ETH and pUSD, at 2,000."""
    _copy(with_uniswap[0], home, devnet)
    return with_uniswap[1]


@pytest.fixture
def open_agent(request, make_agent):
    """`await open_agent(pulse_settings, config_settings, **runtime_options)`."""
    if "pool" not in request.fixturenames:
        request.getfixturevalue("agent_home")

    async def open_(pulse=None, settings=None, **options):
        plugin = {"onchain": {"pulse": pulse or {}}}
        config = Config.load("trader").replace(plugin=plugin, **(settings or {}))
        return await make_agent(config, auto_sync=False, **options)

    return open_


@pytest.fixture
def serve():
    """`async with serve(path, handler)` gives a loopback server's `url`."""

    @asynccontextmanager
    async def serve_(path, handler):
        application = web.Application()
        application.router.add_post(path, handler)
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield SimpleNamespace(url=f"http://127.0.0.1:{runner.addresses[0][1]}")
        finally:
            await runner.cleanup()

    return serve_
