"""Times payments beside web3.py's `transact` and wait, and the log follower beside `eth_getLogs`.

Each run gets a fresh anvil, and the runs alternate. Usage: python benchmarks/payments.py
"""

import argparse
import asyncio
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

from eth_account import Account
from web3 import AsyncHTTPProvider, AsyncWeb3, HTTPProvider, Web3
from web3.middleware import SignAndSendRawMiddlewareBuilder

from promus_core import Config, Runtime, create_agent
from promus_core.chain import ETHER, HttpEndpoint, LogFilter, LogFollower
from promus_core.config import Allowance
from promus_core.devnet import open_chain
from promus_core.wallet import deploy, open_operator

ANVIL = Path(__file__).resolve().parent.parent / ".tools" / "bin" / "anvil"
PAYEE = Web3.to_checksum_address("0x" + "12" * 20)
RECEIPT = "eth_getTransactionReceipt"


@asynccontextmanager
async def fresh_anvil() -> AsyncIterator[tuple[str, HttpEndpoint]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    node = HttpEndpoint(url)
    with (
        subprocess.Popen([ANVIL, f"--port={port}", "--hardfork=prague", "--quiet"]) as process,
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, PROMUS_HOME=home, PROMUS_RPC_URL=url),
    ):
        try:
            while process.poll() is None and not is_listening(port):
                await asyncio.sleep(0.02)
            yield url, node
        finally:
            await node.aclose()
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def funded_account(node: HttpEndpoint):
    account = Account.create()
    await node.request("anvil_setBalance", [account.address, hex(100 * ETHER)])
    return account


async def promus(count: int) -> tuple[float, Counter]:
    """With the policy, the journal and the ledger, from the wallet's first use."""
    async with fresh_anvil() as (_, node):
        os.environ["PROMUS_OPERATOR_KEY"] = (await funded_account(node)).key.hex()
        async with open_chain(Config(), "anvil") as chain, open_operator(Config(), chain) as owner:
            await deploy(chain, owner)
        settings = {"storage": {"backend": "local"}}
        config = await create_agent(network="anvil", plugins=(), settings=settings)
        await node.request("anvil_setBalance", [config.identity.agent, hex(100 * ETHER)])
        config = config.replace(allowances=[Allowance(to=PAYEE, per_day="1")])
        calls, request = Counter(), HttpEndpoint.request

        def counted(endpoint, method, params):
            calls[method] += 1
            return request(endpoint, method, params)

        async with Runtime(config, auto_sync=False) as agent:
            with mock.patch.object(HttpEndpoint, "request", counted):
                started = time.perf_counter()
                for _ in range(count):
                    await agent.wallet.pay(PAYEE, "0.001")
                seconds = time.perf_counter() - started
        await check_paid(node, count)
        return seconds, calls


def counting(provider_class, url: str, calls: Counter):
    """Counts below web3's request cache."""

    class Counting(provider_class):
        def encode_rpc_request(self, method, params):
            calls[method] += 1
            return super().encode_rpc_request(method, params)

    return Counting(url, cache_allowed_requests=True)


def signing(web3, account):
    """`transact` needs a contract's function, and one that is payable works at any address."""
    web3.middleware_onion.inject(SignAndSendRawMiddlewareBuilder.build(account), layer=0)
    web3.eth.default_account = account.address
    return web3.eth.contract(PAYEE, abi=[{"type": "receive", "stateMutability": "payable"}]).receive


async def web3_async(count: int) -> tuple[float, Counter]:
    async with fresh_anvil() as (url, node):
        calls = Counter()
        web3 = AsyncWeb3(counting(AsyncHTTPProvider, url, calls))
        receive = signing(web3, await funded_account(node))
        started = time.perf_counter()
        for _ in range(count):
            sent = await receive().transact({"value": ETHER // 1000})
            await web3.eth.wait_for_transaction_receipt(sent, poll_latency=0.005)
        seconds = time.perf_counter() - started
        await web3.provider.disconnect()
        await check_paid(node, count)
        return seconds, calls


async def web3_blocking(count: int) -> tuple[float, Counter]:
    async with fresh_anvil() as (url, node):
        calls = Counter()
        web3 = Web3(counting(HTTPProvider, url, calls))
        receive = signing(web3, await funded_account(node))
        started = time.perf_counter()
        for _ in range(count):
            sent = receive().transact({"value": ETHER // 1000})
            web3.eth.wait_for_transaction_receipt(sent, poll_latency=0.005)
        seconds = time.perf_counter() - started
        await check_paid(node, count)
        return seconds, calls


async def check_paid(node: HttpEndpoint, count: int) -> None:
    reply = await node.request("eth_getBalance", [PAYEE, "latest"])
    assert int(reply["result"], 16) == count * ETHER // 1000


async def compare_payments(count: int, runs: int) -> None:
    results = {payer: [] for payer in (promus, web3_async, web3_blocking)}
    for _ in range(runs):
        for payer, found in results.items():
            found.append(await payer(count))
    print(f"{count} payments, {runs} runs; calls count a payment's receipt polls as one")
    for payer, found in results.items():
        times, calls = [seconds * 1000 / count for seconds, _ in found], found[-1][1]
        print(
            f"  {payer.__name__:14} {statistics.median(times):6.2f} ms each "
            f"({min(times):.2f} to {max(times):.2f}), "
            f"{calls.total() - calls[RECEIPT] + count} calls"
        )


async def compare_logs(runs: int) -> None:
    """10,000 logs of three topics and 256 bytes, in 100 blocks."""
    async with fresh_anvil() as (_, node), open_chain(Config(), "anvil") as chain:
        await node.request("anvil_setCode", [PAYEE, "0x" + "5f5f5f6101005fa3" * 100])
        message = {"from": (await chain.request("eth_accounts"))[0], "to": PAYEE}
        for _ in range(100):
            await node.request("eth_sendTransactionSync", [message])

        async def fetch() -> int:
            query = {"address": PAYEE, "fromBlock": "0x0", "toBlock": "latest"}
            return len((await node.request("eth_getLogs", [query]))["result"])

        async def follow() -> int:
            batches = LogFollower(chain, LogFilter(PAYEE)).catch_up()
            return sum([len(batch.logs) async for batch in batches])

        results = {fetch: [], follow: []}
        for _ in range(runs):
            for reader, times in results.items():
                started = time.perf_counter()
                assert await reader() == 10_000
                times.append((time.perf_counter() - started) * 1000)
    print("10,000 logs")
    for reader, times in results.items():
        print(f"  {reader.__name__:14} {statistics.median(times):6.0f} ms")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--payments", type=int, default=200)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    await compare_payments(options.payments, options.runs)
    await compare_logs(3 * options.runs)


if __name__ == "__main__":
    asyncio.run(main())
