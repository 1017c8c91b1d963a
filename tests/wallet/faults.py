"""A real node behind a wire that tests can watch and break."""

import os
import signal
from contextlib import asynccontextmanager

from promus_core.chain import Call, Chain, HttpEndpoint, Unreachable, find_network
from promus_core.config import Config, WalletConfig
from promus_core.devnet import Devnet
from promus_core.home import devnet_folder
from promus_core.wallet import open_operator

SEND, RECEIPT, NONCE = (
    "eth_sendRawTransaction",
    "eth_getTransactionReceipt",
    "eth_getTransactionCount",
)


class Wire:
    """A fault for a method is `async (forward, params) -> reply`."""

    label = "The wire"

    def __init__(self, endpoint):
        self._endpoint = endpoint
        self.aclose = endpoint.aclose
        self.faults = {}
        self.asked = []

    async def request(self, method, params):
        def forward(params=params):
            return self._endpoint.request(method, params)

        self.asked.append(method)
        fault = self.faults.get(method)
        return await (fault(forward, params) if fault else forward())


async def lose_request(_forward, _params):
    raise Unreachable("The request was lost.")


async def lose_reply(forward, _params):
    await forward()
    raise Unreachable("The reply was lost.")


def answer(**reply):
    async def fault(_forward, _params):
        return reply

    return fault


def refuse(message):
    return answer(error={"code": -32000, "message": message})


@asynccontextmanager
async def host(network, home=None, timeout=20, **settings):
    """The operator on one machine, with its chain and its wire."""
    config = Config(home=home, wallet=WalletConfig(receipt_timeout_seconds=timeout, **settings))
    found = find_network(config, network)
    wire = Wire(
        HttpEndpoint(found.rpc_url) if found.rpc_url else Devnet(devnet_folder(config.home))
    )
    async with (
        Chain(found, wire, retry_pauses=()) as chain,
        open_operator(config, chain) as operator,
    ):
        yield operator, chain, wire


async def pay(environment, network, payee, intents):
    os.environ.update(environment)
    async with host(network) as (operator, _, _):
        for intent in intents:
            await operator.send(Call(payee, value=1), intent)


async def pay_and_die(environment, network, payee, method, forwarded):
    async def die(forward, _params):
        if forwarded:
            await forward()
        os.kill(os.getpid(), signal.SIGKILL)

    os.environ.update(environment)
    async with host(network) as (operator, _, wire):
        wire.faults[method] = die
        await operator.send(Call(payee, value=1), "rent")


def environment():
    """A forked worker has the fork server's variables, which may be an earlier test's."""
    names = ("PROMUS_HOME", "PROMUS_DEVNET", "PROMUS_RPC_URL", "PROMUS_OPERATOR_KEY")
    return {name: os.environ.get(name, "") for name in names}
