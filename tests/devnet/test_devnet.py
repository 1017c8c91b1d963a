import asyncio
import os
import threading
import time

import aiohttp
import pytest

from chain.samples import new_address
from devnet.workers import SINK, pay, processes, start
from promus_core.chain import AGENT_NFT, DEVNET, ETHER, Chain
from promus_core.config import Config
from promus_core.devnet import Devnet, open_chain, serve
from promus_core.errors import ConfigError, StorageError
from support.programs import program


@pytest.fixture
async def devnet(tmp_path):
    async with Devnet(tmp_path / "devnet") as devnet:
        yield devnet


async def count_payments(devnet):
    """Also checks that the blocks link up, and that each transaction has its receipt."""
    chain, parent, payments = Chain(DEVNET, devnet), "0x" + "00" * 32, 0
    for number in range(await chain.block_number() + 1):
        block = await chain.request("eth_getBlockByNumber", hex(number), False)
        assert block["parentHash"] == parent
        parent = block["hash"]
        for key in block["transactions"]:
            assert (await chain.receipt(key)).block == number
            payments += 1
    assert await chain.balance(SINK) == payments
    return payments


async def test_processes_create_and_share_one_chain(devnet):
    workers = [start(pay, devnet.folder.root, 15) for _ in range(3)]
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert await count_payments(devnet) == 45
    assert (await Chain(DEVNET, devnet).block()).timestamp <= time.time()


async def test_kill_9_loses_no_acknowledged_block(devnet):
    acknowledged = 0
    for delay in (0, 0.001, 0.002, 0.003, 0.005):
        progress, sender = processes.Pipe(duplex=False)
        worker = start(pay, devnet.folder.root, 10_000, sender)
        sender.close()
        progress.recv()
        acknowledged += 1
        await asyncio.sleep(delay)
        worker.kill()
        worker.join()
        with pytest.raises(EOFError):  # noqa: PT012
            while progress.recv():
                acknowledged += 1
        assert await count_payments(devnet) >= acknowledged


async def test_time_stays_advanced(devnet):
    chain = Chain(DEVNET, devnet)
    before = (await chain.block()).timestamp
    assert await devnet.advance(86_400) >= before + 86_400
    async with Devnet(devnet.folder.root) as other:
        await other.fund(SINK, 5)
    assert (await chain.block()).timestamp >= before + 86_400
    with pytest.raises(ConfigError, match="Cannot advance -1"):
        await devnet.advance(-1)
    with pytest.raises(ConfigError, match="above zero"):
        await devnet.fund(SINK, -1)


async def test_only_the_devnet_has_a_faucet(network):
    address = new_address()
    async with open_chain(Config(), network) as chain:
        await chain.top_up(address, ETHER)
        await chain.top_up(address, ETHER)
        assert await chain.balance(address) == (ETHER if network == "devnet" else 0)


async def test_reset_reaches_those_who_have_it_open(devnet):
    devnet.folder.blocks.mkdir(parents=True)
    (devnet.folder.blocks / "block").write_bytes(b"x")
    await devnet.fund(SINK, 5)
    key = devnet.folder.operator_key()
    async with Devnet(devnet.folder.root) as other:
        await other.reset()
        await other.fund(SINK, 2)
        assert await Chain(DEVNET, devnet).balance(SINK) == 2
        await devnet.fund(SINK, 1)
    assert await Chain(DEVNET, devnet).balance(SINK) == 3
    assert not devnet.folder.blocks.exists()
    assert devnet.folder.operator_key() == key
    assert devnet.folder.key_file.stat().st_mode & 0o777 == 0o600


async def test_a_damaged_chain_can_be_reset(devnet):
    devnet.folder.operator_key()
    devnet.folder.chain_file.write_bytes(os.urandom(8192))
    with pytest.raises(StorageError, match="promus devnet reset"):
        await devnet.fund(SINK, 1)
    await devnet.reset()
    assert await count_payments(devnet) == 0


async def test_a_strangers_folder_is_neither_used_nor_reset(devnet):
    devnet.folder.blocks.mkdir(parents=True)
    devnet.folder.chain_file.write_text("mine")
    for act in (devnet.reset, lambda: devnet.advance(1)):
        with pytest.raises(ConfigError, match="not a Promus devnet"):
            await act()
    assert sorted(os.listdir(devnet.folder.root)) == ["blocks", "chain.db"]
    assert devnet.folder.chain_file.read_text() == "mine"


async def test_closing_leaves_no_thread_or_open_file(home):
    before = set(threading.enumerate())
    async with open_chain(Config()) as chain:
        await chain.block_number()
    assert set(threading.enumerate()) <= before
    assert [path.name for path in (home / "devnet").glob("chain.db*")] == ["chain.db"]


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("eth_mine", [], -32601),
        ("eth_getBalance", [], -32602),
        ("eth_getBalance", ["0x12", "latest"], -32602),
        ("eth_getBalance", [SINK, "0x999"], -32000),
        ("eth_call", [None], -32602),
        ("eth_getLogs", [{"fromBlock": "0x" + "f" * 30}], -32602),
        ("eth_sendRawTransaction", ["0x"], -32000),
        ("eth_sendRawTransaction", ["0x02c0"], -32000),
        ("eth_sendRawTransaction", ["0x09c0"], -32000),
    ],
)
async def test_bad_requests_get_json_rpc_errors(devnet, method, params, code):
    assert (await devnet.request(method, params))["error"]["code"] == code


async def test_cast_can_use_it(devnet, monkeypatch):
    async def cast(*arguments):
        process = await asyncio.create_subprocess_exec(
            program("cast"), *arguments, "--rpc-url", url, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode().strip()

    async with serve(devnet, port=0) as url:
        key = "0x" + "00" * 31 + "01"
        await devnet.fund("0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf", ETHER)
        assert "1 (success)" in await cast("send", SINK, "--value=7", "--private-key", key)
        assert await cast("call", AGENT_NFT.address, "name()(string)") == '"Promus Agent"'
        assert await cast("block", "latest", "--field=gasUsed") == "21000"
        monkeypatch.setenv("PROMUS_RPC_URL", url)
        async with open_chain(Config()) as chain:
            assert await chain.balance(SINK) == 7


async def test_the_server_takes_batches_and_refuses_web_pages(devnet):
    fund = {"id": 1, "method": "anvil_addBalance", "params": [SINK, "0x1"]}
    async with serve(devnet, port=0) as url, aiohttp.ClientSession() as session:
        page = await session.post(url, json=fund, headers={"Origin": "https://page.example"})
        assert page.status == 403
        read = {"id": "b", "method": "eth_getBalance", "params": [SINK]}
        balance, invalid = await (await session.post(url, json=[read, 5])).json()
        assert balance == {"jsonrpc": "2.0", "id": "b", "result": "0x0"}
        assert invalid["error"]["code"] == -32600
        assert (await (await session.post(url, data="{")).json())["error"]["code"] == -32700
        with pytest.raises(ConfigError, match="already in use"):
            await serve(devnet, port=int(url.rpartition(":")[2])).__aenter__()
