import subprocess
import sys

import pytest

from promus_core.chain import AGENT_NFT, ETHER, Ref, find_network, format_ether, parse_address
from promus_core.config import Config, NetworkConfig
from promus_core.devnet import open_chain
from promus_core.errors import ConfigError

NFT = AGENT_NFT.address


def test_the_devnet_is_the_default_and_has_an_id_of_its_own():
    devnet, anvil = find_network(Config()), find_network(Config(), " Anvil ")
    assert (devnet.name, devnet.gas_money, devnet.storage) == ("devnet", ETHER, "local")
    assert (anvil.chain_id, format_ether(anvil.gas_money)) == (31337, "0.005 ETH")
    assert devnet.chain_id != anvil.chain_id


def test_links_and_the_mainnet_flag():
    one = find_network(Config(), 42161)
    assert one.mainnet
    assert one.transaction_url("0x12") == "https://arbiscan.io/tx/0x12"
    assert not find_network(Config(), "arbitrum-sepolia").mainnet
    assert find_network(Config()).address_url(NFT) is None


def test_the_config_adds_networks_and_endpoints_and_the_environment_wins(monkeypatch):
    config = Config().with_toml(
        """network = "Base"
        networks.Base = {chain_id = 8453, rpc_url = "https://base.example/secret"}
        networks.sepolia = {rpc_url = "https://mine.example"}
        wallet.max_fee_gwei = 0.5"""
    )
    base, sepolia = find_network(config), find_network(config, "sepolia")
    assert (base.chain_id, base.mainnet) == (8453, True)
    assert "secret" not in repr(base)
    assert (sepolia.rpc_url, sepolia.mainnet) == ("https://mine.example", False)
    assert Ref.parse("base:2", config).chain_id == 8453
    monkeypatch.setenv("PROMUS_RPC_URL", " https://other.example\n")
    assert find_network(config, 8453).rpc_url == "https://other.example"


@pytest.mark.parametrize(
    ("networks", "which", "message"),
    [
        ({}, "arbitrum-sepola", "Did you mean 'arbitrum-sepolia'"),
        ({}, 999, r"chain id 999.*\[networks.NAME\]"),
        ({"mine": NetworkConfig(rpc_url="http://x.example")}, "mine", "no chain_id"),
        ({"mine": NetworkConfig(chain_id=5)}, "mine", "no endpoint"),
        ({"mine": NetworkConfig(chain_id=5, rpc_url="localhost:8545")}, "mine", "not an http"),
        ({"sepolia": NetworkConfig(chain_id=1)}, "sepolia", "another name"),
    ],
)
def test_bad_networks(networks, which, message):
    with pytest.raises(ConfigError, match=message):
        open_chain(Config(networks=networks), which)


@pytest.mark.parametrize(
    "text",
    [f"eip155:31337:{NFT}/7", f" EIP155:31337:{NFT.lower()}/7\r\n", "anvil:7", "\tAnvil:007 "],
)
def test_references_as_people_type_them(text):
    assert str(Ref.parse(text)) == f"eip155:31337:{NFT}/7"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not an agent's reference"),
        ("eip155:1", "not an agent's reference"),
        (f"eip155:1:{NFT}", "not an agent's reference"),
        ("anvil:-1", "not an agent's reference"),
        ("anvil:٧", "not an agent's reference"),
        ("anvil:" + "9" * 5000, "^That is not"),
        ("0x" + "ab" * 32, "^That is not"),
        ("anvil:0", "count from 1"),
        ("anvil:" + "9" * 78, "names no token"),
        ("anvl:1", "Did you mean 'anvil'"),
        ("eip155:1:0x1234/1", "not an address"),
        (f"eip155:1:0x{NFT[2:].swapcase()}/1", "checksum"),
    ],
)
def test_malformed_references(text, message):
    with pytest.raises(ConfigError, match=message):
        Ref.parse(text)


def test_addresses_and_amounts():
    assert parse_address(f" {NFT.upper()}\n") == NFT
    assert [format_ether(wei) for wei in (0, 1, 100 * ETHER)] == [
        "0 ETH",
        "0.000000000000000001 ETH",
        "100 ETH",
    ]


def test_other_networks_load_no_evm(on_anvil):
    script = """
import asyncio, sys
import promus_core.wallet
from promus_core.config import Config
from promus_core.devnet import open_chain

async def main():
    async with open_chain(Config(), "anvil") as chain:
        await chain.block_number()

asyncio.run(main())
assert "eth" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"nclosed" not in done.stderr
