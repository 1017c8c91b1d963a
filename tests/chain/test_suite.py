import attrs
import pytest

from promus_core.chain import CONTRACTS, DEVNET, MissingDependency, find_network, suite_of
from promus_core.config import Config
from promus_core.devnet import miner, open_chain
from promus_core.errors import ConfigError


def on(name, text=""):
    return suite_of(find_network(Config().with_toml(text), name))


def test_addresses_follow_from_the_networks_dependencies():
    test, main = on("arbitrum-sepolia"), on("arbitrum-one")
    assert main.identity_registry.address == "0x8004A169FB4a3325136EB29fA0ceB6D2e539a432"
    assert on("devnet").vault.address == test.vault.address != main.vault.address
    assert not test.stand_ins

    custom = "networks.base.chain_id = 8453\n"
    assert on("base", custom).own == CONTRACTS
    with pytest.raises(MissingDependency, match=r"identity_registry under \[networks.base\]"):
        _ = on("base", custom).vault
    named = f'{custom}networks.base.identity_registry = "{main.identity_registry.address.lower()}"'
    assert on("base", named).vault.address == main.vault.address
    with pytest.raises(ConfigError, match=r"networks\.base: That is not an address"):
        on("base", f'{custom}networks.base.identity_registry = "0x12"')


async def test_an_older_devnet_gains_the_contracts_that_it_lacks(monkeypatch):
    older = suite_of(attrs.evolve(DEVNET, identity_registry=None, reputation_registry=None))
    with monkeypatch.context() as patch:
        patch.setattr(miner, "suite_of", lambda _network: older)
        async with open_chain(Config()) as chain:
            assert not await chain.code(chain.contracts.vault.address)
    for _ in range(2):
        async with open_chain(Config()) as chain:
            registry = await chain.read(chain.contracts.vault.call("registry"))
            assert registry == DEVNET.identity_registry
            assert await chain.code(registry)
            assert await chain.block_number() == 1
