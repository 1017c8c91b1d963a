"""Times catching up on a flooded inbox beside fetching its logs alone, and counts gas.

Usage: python benchmarks/inbox.py [--strangers 10000] [--contacts 100] [--runs 7]
"""

import argparse
import asyncio
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from unittest import mock

from promus_core import Chain, Config, Runtime, create_agent
from promus_core.chain import AGENT_NFT, ETHER, INBOX, MARKET, LogFilter, to_hex
from promus_core.devnet import open_chain
from promus_core.wallet import address_of, deploy, open_operator
from promus_plugin_comms import Comms

ANVIL = Path(__file__).resolve().parent.parent / ".tools" / "bin" / "anvil"
TEXT = "Can you have the report ready by Friday? " * 5
SENDERS = 10


@asynccontextmanager
async def fresh_anvil() -> AsyncIterator[Chain]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    key = os.urandom(32)
    command = [ANVIL, f"--port={port}", "--hardfork=prague", "--quiet", "--auto-impersonate"]
    with subprocess.Popen(command) as process, tempfile.TemporaryDirectory() as home:
        environment = {
            **{name: value for name, value in os.environ.items() if "PROMUS_" not in name},
            "PROMUS_HOME": home,
            "PROMUS_RPC_URL": f"http://127.0.0.1:{port}",
            "PROMUS_OPERATOR_KEY": to_hex(key),
            "PROMUS_STORAGE_BACKEND": "local",
        }
        try:
            while process.poll() is None and not is_listening(port):
                await asyncio.sleep(0.02)
            with mock.patch.dict(os.environ, environment, clear=True):
                async with open_chain(Config(), "anvil") as chain:
                    await chain.request("anvil_setBalance", address_of(key), hex(100 * ETHER))
                    async with open_operator(Config(), chain) as operator:
                        await deploy(chain, operator, [AGENT_NFT, INBOX, MARKET])
                    yield chain
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def new_agent(chain: Chain, name: str) -> Config:
    settings = {"allowances": [{"to": "*", "per_day": "1"}], "imports": {"claude_code": False}}
    config = await create_agent(name, network="anvil", plugins=["comms"], settings=settings)
    await chain.request("anvil_setBalance", config.identity.agent, hex(10 * ETHER))
    return config


def token_of(config: Config) -> int:
    return int(config.identity.ref.rpartition("/")[2])


async def flood(chain: Chain, reader: Config, strangers: int, contacts: int) -> None:
    """Strangers send random bytes, as long as a real message: nothing opens them."""
    crowd = [await new_agent(chain, f"stranger-{number}") for number in range(SENDERS)]
    friend = await new_agent(chain, "friend")
    async with Runtime(reader, auto_sync=False) as agent:
        await agent.require(Comms).contacts.add(friend.identity.ref)
    async with Runtime(friend, auto_sync=False) as agent:
        for round in range(contacts):
            await agent.require(Comms).messages.send(reader.identity.ref, TEXT)
            await chain.request("evm_setAutomine", False)
            for number in range(round, strangers, contacts):
                sender = crowd[number // contacts % SENDERS]
                call = INBOX.call("send", token_of(sender), token_of(reader), 1, os.urandom(400))
                message = {"from": sender.identity.agent, "to": call.to, "data": to_hex(call.data)}
                await chain.request("eth_sendTransaction", {**message, "gas": hex(90_000)})
            await chain.request("evm_mine")
            await chain.request("evm_setAutomine", True)


async def time_both(reader: Config, strangers: int, contacts: int) -> tuple[float, float]:
    """On a copy of the agent that has read nothing yet."""
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(reader.folder.root, Path(home, "agents", reader.name))
        async with Runtime(Config.load(reader.name, home=home), auto_sync=False) as agent:
            chain, messages = agent.require(Chain), agent.require(Comms).messages
            await agent.wallet.balance()
            wanted = LogFilter.of(INBOX, "Message", toId=token_of(reader))
            started = time.perf_counter()
            count = len(await chain.logs(wanted, 0, "latest"))
            fetched = time.perf_counter()
            await messages.catch_up()
            caught_up = time.perf_counter()
            listing = await messages.list(limit=contacts + SENDERS)
    assert count == strangers + contacts
    assert [each.text for each in listing.messages] == [TEXT] * contacts
    assert sum(request.count for request in listing.requests) == strangers
    return fetched - started, caught_up - fetched


async def count_gas(chain: Chain) -> None:
    async with AsyncExitStack() as stack:
        configs = [await new_agent(chain, name) for name in ("buyer", "provider", "steward")]
        agents = [await stack.enter_async_context(Runtime(c, auto_sync=False)) for c in configs]
        buyer, provider, steward = (agent.require(Comms) for agent in agents)
        to, judge = configs[1].identity.ref, configs[2].identity.ref

        async def show(name, step):
            """The step's own transaction, without a withdrawal that follows it."""
            block = await chain.block_number() + 1
            outcome = await step
            receipt = await chain.receipt((await chain.block(block)).transactions[0])
            if name:
                print(f"{name:28}{receipt.gas_used:>10,}")
            return outcome

        async def funded(name=None, text=TEXT):
            return (await show(name, buyer.market.create(to, text, "0.01", steward=judge))).id

        async def delivered(*names):
            id = await funded(names[0])
            await show(names[1], provider.market.take(id))
            await show(names[2], provider.market.deliver(id, TEXT))
            return id

        await show("send", buyer.messages.send(to, TEXT))
        await show("send, 3 KiB", buyer.messages.send(to, "x" * 3072))
        await show("send, 1 MiB in blocks", buyer.messages.send(to, "x" * 2**20))
        await show("cancel", buyer.market.cancel(await funded()))
        await show("decline", provider.market.decline(await funded("create, 3 KiB", "x" * 3072)))
        await show("accept", buyer.market.accept(await delivered("create", "take", "done")))
        await show("collect", provider.market.collect())
        ruled, agreed, unreviewed = [await delivered(None, None, None) for _ in range(3)]
        await show("dispute", buyer.market.dispute(ruled, TEXT))
        await show("evidence", provider.market.give_evidence(ruled, TEXT))
        await show("rule", steward.market.rule(ruled, "50"))
        await buyer.market.dispute(agreed)
        await show("split", buyer.market.propose_split(agreed, "50"))
        await show("split, agreeing", provider.market.propose_split(agreed, "50"))
        await chain.request("evm_increaseTime", 2 * 86_400)
        await show("expire", provider.market.expire(unreviewed))


async def main(strangers: int, contacts: int, runs: int) -> None:
    async with fresh_anvil() as chain:
        reader = await new_agent(chain, "reader")
        await flood(chain, reader, strangers, contacts)
        pairs = [await time_both(reader, strangers, contacts) for _ in range(runs)]
        fetching, catching_up = (statistics.median(each) for each in zip(*pairs, strict=True))
        ratios = sorted(second / first for first, second in pairs)
        print(f"{strangers:,} messages from strangers and {contacts} from a contact, {runs} runs")
        print(
            f"eth_getLogs alone {fetching * 1000:.0f} ms, catching up {catching_up * 1000:.0f} ms"
        )
        print(f"ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})\n")
        print(f"Gas, with texts of {len(TEXT)} bytes unless stated")
        await count_gas(chain)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("strangers", 10_000), ("contacts", 100), ("runs", 7)):
        parser.add_argument(f"--{option}", type=int, default=default)
    asyncio.run(main(**vars(parser.parse_args())))
