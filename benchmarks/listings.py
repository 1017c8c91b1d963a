"""Index an anvil's ERC-8004 listings and search them, beside what its RPC alone takes.

Usage: python benchmarks/listings.py [COUNT]
"""

import asyncio
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from promus_core import Config
from promus_core.chain import (
    AGENT_NFT,
    Chain,
    HttpEndpoint,
    LogFilter,
    LogFollower,
    Ref,
    find_network,
    to_hex,
)
from promus_core.devnet import open_chain
from promus_core.safe_http import SafeHttp
from promus_core.storage import open_local
from promus_plugin_onchain import Profile
from promus_plugin_onchain.cards import Skill
from promus_plugin_onchain.discovery import Directory, open_directory
from promus_plugin_onchain.listing.drafting import make_draft
from support.chains import rpc, running_anvil

PER_BLOCK = 250
SEARCHES = 50

generator = random.Random(1)
WORDS = ["".join(generator.choices("abcdefghilmnoprstuw", k=7)) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(generator.choices(WORDS, k=count))


def card_uri(token: int) -> str:
    skills = [Skill(name, name, words(10), (words(1),)) for name in words(3).split()]
    profile = Profile(name=words(2), description=f"An agent for {words(15)}", store="chain")
    return make_draft(profile, skills, Ref(31337, AGENT_NFT.address, token), None, None).uri


async def fill(url: str, config: Config, count: int) -> None:
    async with open_chain(config) as chain, aclosing(HttpEndpoint(url, timeout=120)) as node:
        sender, registry = rpc(url, "eth_accounts")[0], chain.contracts.identity_registry
        for address, code in chain.contracts.stand_ins.items():
            rpc(url, "anvil_setCode", address, to_hex(code))
        calls = [contract.artifact.deployment for contract in chain.contracts.own]
        calls += [registry.call("register(string)", card_uri(n + 1)) for n in range(count)]
        for number, call in enumerate(calls, 1):
            message = {"from": sender, "to": call.to, "data": to_hex(call.data), "gas": "0x800000"}
            assert "result" in await node.request("eth_sendTransaction", [message])
            if number % PER_BLOCK == 0 or number == len(calls):
                await node.request("evm_mine", [])
        assert await chain.read(registry.call("balanceOf", sender)) == count


class Remote(HttpEndpoint):
    """The anvil as if it were a provider's: a link of 100 Mbit/s, and 1,000 logs to a query."""

    async def request(self, method, params):
        if method == "eth_getLogs":
            first, last = (int(params[0][key], 16) for key in ("fromBlock", "toBlock"))
            if (last - first + 1) * PER_BLOCK > 1000:
                return {"error": {"code": -32005, "message": "too many logs"}}
        reply = await super().request(method, params)
        if method == "eth_getLogs":
            await asyncio.sleep(sum(len(log["data"]) for log in reply["result"]) * 8 / 100e6)
        return reply


async def read_logs(chain: Chain) -> None:
    wanted = LogFilter.of(chain.contracts.identity_registry, "Registered")
    async for _batch in LogFollower(chain, wanted).catch_up():
        pass


async def timed(work) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def measure(url: str, config: Config, count: int) -> None:
    await fill(url, config, count)
    print(f"{count:,} listings, each with {len(card_uri(1)):,} bytes on chain")
    for label, endpoint in (("loopback", HttpEndpoint), ("simulated link", Remote)):
        alone, indexed = [], []
        async with Chain(find_network(config), endpoint(url)) as chain, SafeHttp() as http:
            directory = Directory(config, chain, http, partial(open_local, config))
            for _ in range(3):
                shutil.rmtree(config.home / "listings", ignore_errors=True)
                alone.append(await timed(read_logs(chain)))
                indexed.append(await timed(directory.search("agent")))
        logs, first = statistics.median(alone), statistics.median(indexed)
        print(f"{label + ':':<19} logs alone {logs:.2f} s, indexed and searched {first:.2f} s")
    async with open_directory(config) as directory:
        for label, query in (("two words", lambda: words(2)), ("in every card", lambda: "agent")):
            assert len((await directory.search(query())).hits) == 10
            times = sorted([await timed(directory.search(query())) for _ in range(SEARCHES)])
            middle, high = (times[int(SEARCHES * share)] * 1000 for share in (0.5, 0.95))
            print(f"{label + ':':<19} {middle:.0f} ms median, {high:.0f} ms at the 95th percentile")


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    options = ("--no-mining", "--order=fifo", "--gas-limit=10000000000", "--prune-history")
    with running_anvil(*options) as url, tempfile.TemporaryDirectory() as home:
        os.environ["PROMUS_RPC_URL"] = url
        asyncio.run(measure(url, Config(network="anvil", home=home), count))


if __name__ == "__main__":
    main()
