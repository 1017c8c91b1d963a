"""What the tests run in other processes."""

import asyncio
import multiprocessing

from eth_account import Account

from promus_core.chain import DEVNET, ETHER, Chain, to_hex
from promus_core.devnet import Devnet

SINK = "0x" + "12" * 20

# One fork server pays for the slow imports, once.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["promus_core.wallet", "promus_core.devnet.node", "pytest"])


def start(function, *arguments):
    process = processes.Process(target=_run, args=(function, arguments), daemon=True)
    process.start()
    return process


def _run(function, arguments):
    asyncio.run(function(*arguments))


def signed(account, chain_id, nonce, **fields):
    prices = {} if "gasPrice" in fields else {"maxFeePerGas": 10**10, "maxPriorityFeePerGas": 0}
    defaults = {"to": SINK, "value": 1, "gas": 900_000, "nonce": nonce, "chainId": chain_id}
    return to_hex(bytes(account.sign_transaction(defaults | prices | fields).raw_transaction))


async def pay(folder, count, progress=None):
    account, devnet = Account.create(), Devnet(folder)
    async with Chain(DEVNET, devnet) as chain:
        await devnet.fund(account.address, ETHER)
        for nonce in range(count):
            await chain.request("eth_sendRawTransaction", signed(account, DEVNET.chain_id, nonce))
            if progress:
                progress.send(nonce)
