"""Agents with money, tokens for them to hold, and contracts that misbehave."""

import itertools
import os
from pathlib import Path

import pytest

from chain.samples import tiny_contract
from promus_core import create_agent
from promus_core.chain import ETHER, Call, Chain, Contract
from promus_core.config import Allowance
from promus_core.devnet import open_chain
from promus_core.wallet import deploy, open_operator

TOKEN = Path(__file__).with_name("tokens") / "TestToken.json"
MILLI = ETHER // 1000


def allowance(to, per_day=None, asset="ETH", **more):
    return Allowance(to=str(to), asset=asset, per_day=per_day, **more)


async def funded_config(network, name):
    """A new agent that holds 1 ETH."""
    settings = {"storage": {"backend": "local"}, "imports": {"claude_code": False}}
    config = await create_agent(name, network=network, plugins=(), settings=settings)
    if network != "devnet":
        async with open_chain(config) as chain:
            await chain.request("anvil_setBalance", config.identity.agent, hex(ETHER))
    return config


def _agents_on(network, make_agent):
    numbers = itertools.count(1)

    async def make(*allowances, settings=None, **options):
        config = await funded_config(network, f"payer-{next(numbers)}")
        config = config.replace(allowances=allowances, **(settings or {}))
        return await make_agent(config, auto_sync=False, **options)

    return make


@pytest.fixture
def make_payer(on_devnet, make_agent):
    """`await make_payer(*allowances, settings=None, **options)` is an open agent on the devnet."""
    return _agents_on(on_devnet, make_agent)


@pytest.fixture
def make_payer_anywhere(network, make_agent):
    """The same, on the devnet and on anvil."""
    return _agents_on(network, make_agent)


async def as_operator(agent, call: Call):
    async with open_operator(agent.config, agent.require(Chain)) as operator:
        return await operator.send(call)


async def deployed(agent, contract):
    async with open_operator(agent.config, agent.require(Chain)) as operator:
        await deploy(agent.require(Chain), operator, [contract])
    return contract


async def new_token(agent, units=1000 * 10**6, symbol="USDX", *, fails_silently=False):
    """A token with six decimals, of which the agent holds `units`."""
    token = Contract.from_artifact(TOKEN, symbol, 6, fails_silently, salt=os.urandom(32))
    await as_operator(
        agent, (await deployed(agent, token)).call("mint", agent.wallet.address, units)
    )
    return token


def gas_burner():
    """It reads far into memory, so that paying it costs over 110,000 gas."""
    return tiny_contract("620300005100")


async def balance(agent, address, token=None):
    chain = agent.require(Chain)
    return await (chain.read(token.call("balanceOf", address)) if token else chain.balance(address))
