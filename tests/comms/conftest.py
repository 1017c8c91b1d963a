import os

import pytest

from comms.town import Town
from promus_core.chain import AGENT_NFT, ETHER, INBOX, MARKET, to_hex
from promus_core.wallet import address_of
from support.chains import rpc, running_anvil


@pytest.fixture
def devnet_town(on_devnet, tmp_path, make_agent, clock):
    return Town("devnet", tmp_path, make_agent, clock)


@pytest.fixture
def town(devnet_town):
    return devnet_town


@pytest.fixture(scope="package")
def own_anvil():
    """These tests move its time and undo its blocks, so they do not use the shared one."""
    with running_anvil() as url:
        for contract in (AGENT_NFT, INBOX, MARKET):
            call, sender = contract.artifact.deployment, rpc(url, "eth_accounts")[0]
            rpc(
                url,
                "eth_sendTransactionSync",
                {"from": sender, "to": call.to, "data": to_hex(call.data)},
            )
        yield url


@pytest.fixture
def anvil_town(home, own_anvil, tmp_path, make_agent, clock, monkeypatch):
    key, empty = os.urandom(32), rpc(own_anvil, "evm_snapshot")
    monkeypatch.setenv("PROMUS_RPC_URL", own_anvil)
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", to_hex(key))
    rpc(own_anvil, "anvil_setBalance", address_of(key), hex(100 * ETHER))
    yield Town("anvil", tmp_path, make_agent, clock)
    rpc(own_anvil, "evm_revert", empty)


@pytest.fixture(params=["devnet_town", "anvil_town"])
def any_town(request):
    return request.getfixturevalue(request.param)
