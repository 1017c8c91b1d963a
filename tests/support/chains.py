"""Networks for tests: a copy of a fresh devnet, and a real anvil.

`network` runs a test on both. `on_devnet` and `on_anvil` run it on one. Each sets the environment
for a new, funded operator, with the contracts deployed, and gives the network's name.
"""

import asyncio
import json
import os
import shutil
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from promus_core.chain import DEVNET, ETHER, suite_of, to_hex
from promus_core.devnet import Devnet
from promus_core.wallet import address_of
from support.programs import free_port, program

pytest_plugins = ["support.money"]


def rpc(url, method, *params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        reply = json.load(response)
    assert "error" not in reply, reply
    return reply["result"]


@contextmanager
def running_anvil(*options):
    """The URL of an empty anvil."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program("anvil"), f"--port={port}", "--hardfork=prague", "--quiet", *options]
    with subprocess.Popen(command) as process:
        try:
            while not _answers(url):
                assert process.poll() is None, "anvil did not start"
                time.sleep(0.02)
            yield url
        finally:
            process.kill()


def _answers(url):
    try:
        return rpc(url, "eth_chainId")
    except OSError:
        return None


def _finish(coroutine):
    """Works whether or not this thread has an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


async def _use_devnet(folder, method, *params):
    async with Devnet(folder) as devnet:
        assert "result" in await devnet.request(method, params)


def _new_operator(monkeypatch):
    key = os.urandom(32)
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", to_hex(key))
    return address_of(key)


@pytest.fixture(scope="session")
def anvil():
    """The URL of an anvil with the contracts. Tests share it, so leave its settings as found."""
    with running_anvil() as url:
        deployer, contracts = rpc(url, "eth_accounts")[0], suite_of(DEVNET)
        for address, code in contracts.stand_ins.items():
            rpc(url, "anvil_setCode", address, to_hex(code))
        for contract in contracts.own:
            call = contract.artifact.deployment
            message = {"from": deployer, "to": call.to, "data": to_hex(call.data)}
            assert rpc(url, "eth_sendTransactionSync", message)["status"] == "0x1"
        yield url


@pytest.fixture(scope="session")
def devnet_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devnet")
    _finish(_use_devnet(folder, "eth_blockNumber"))
    return folder


@pytest.fixture
def on_devnet(home, devnet_template, tmp_path, monkeypatch):
    folder = shutil.copytree(devnet_template, tmp_path / "shared-devnet")
    monkeypatch.setenv("PROMUS_DEVNET", str(folder))
    _finish(_use_devnet(folder, "anvil_addBalance", _new_operator(monkeypatch), hex(100 * ETHER)))
    return "devnet"


@pytest.fixture
def on_anvil(home, anvil, monkeypatch):
    monkeypatch.setenv("PROMUS_RPC_URL", anvil)
    rpc(anvil, "anvil_setBalance", _new_operator(monkeypatch), hex(100 * ETHER))
    return "anvil"


@pytest.fixture(params=["devnet", "anvil"])
def network(request):
    return request.getfixturevalue(f"on_{request.param}")
