import asyncio
import os
from contextlib import closing

import pytest
from eth_account import Account
from eth_account.messages import encode_typed_data

from chain.samples import ZERO, mint, minted, new_address, tiny_contract
from promus_core.chain import AGENT_NFT, DEPLOYER, ETHER, Call, to_hex
from promus_core.config import Config, WalletConfig
from promus_core.devnet import open_chain
from promus_core.errors import ChainError, ConfigError, WalletError
from promus_core.state import State
from promus_core.wallet import (
    Pending,
    Status,
    Wallet,
    address_of,
    deploy,
    open_operator,
    plan_deploy,
)
from support.chains import rpc, running_anvil
from wallet.faults import SEND, host, lose_request

KEY = "ab" * 32


async def operator_address(network="devnet"):
    async with open_chain(Config(), network) as chain, open_operator(Config(), chain) as operator:
        return operator.address


@pytest.mark.parametrize("text", [KEY, f"0x{KEY}", f" 0X{KEY.upper()}\r\n", f'"0x{KEY}"'])
async def test_the_operators_key_as_people_paste_it(monkeypatch, text):
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", text)
    assert await operator_address() == Account.from_key(KEY).address


@pytest.mark.parametrize("text", [KEY[:-1], "zz" * 32, "00" * 32, "ff" * 32, "twelve secret words"])
async def test_a_malformed_key_is_not_echoed(monkeypatch, text):
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", text)
    with pytest.raises(ConfigError, match="PROMUS_OPERATOR_KEY does not hold a private key") as got:
        await operator_address()
    assert text not in str(got.value)


async def test_only_the_devnet_makes_an_operator(home):
    assert (
        await operator_address()
        == Account.from_key((home / "devnet/operator.key").read_text().strip()).address
    )
    with pytest.raises(ConfigError, match="no operator wallet"):
        await operator_address("anvil")


async def test_typed_data(on_devnet):
    message = {
        "types": {
            "EIP712Domain": [{"name": "chainId", "type": "uint256"}],
            "Unlock": [{"name": "salt", "type": "bytes32"}],
        },
        "primaryType": "Unlock",
        "domain": {"chainId": 1},
        "message": {"salt": ZERO},
    }
    async with host(on_devnet) as (operator, _, _):
        signature = await operator.sign_typed_data(message)
    signer = Account.recover_message(encode_typed_data(full_message=message), signature=signature)
    assert signer == operator.address


async def test_the_agent_keeps_house_and_nothing_else(network):
    key, config = os.urandom(32), Config(wallet=WalletConfig(receipt_timeout_seconds=0.05))
    async with host(network) as (operator, chain, wire):
        token = minted(await operator.send(mint(address_of(key), value=ETHER)))
        advance = AGENT_NFT.call("advanceHeads", token, ZERO, ZERO, b"a" * 32, b"u" * 32)
        with closing(State(config.folder.state_file)) as state:
            impatient = Wallet(key, chain, state, config)
            wire.faults[SEND] = lose_request
            with pytest.raises(Pending):
                await impatient.housekeep(advance, "sync")
            assert [entry.intent for entry in await impatient.reconcile()] == ["sync"]
            wire.faults.clear()

            wallet = Wallet(key, chain, state, Config())
            receipt = await wallet.resume("sync")
            assert (wallet.find("sync").status, await wallet.reconcile()) == (Status.CONFIRMED, [])
            assert (await chain.read(AGENT_NFT.call("agentOf", token)))["userHead"] == b"u" * 32

            approve = AGENT_NFT.call("setApprovalForAll", new_address(), True)
            for call in [
                Call(new_address(), value=1),
                Call(new_address(), advance.data),
                Call(advance.to, advance.data, 1),
                Call(approve.to, approve.data, 0, AGENT_NFT, advance.function),
            ]:
                with pytest.raises(WalletError, match="not housekeeping"):
                    await wallet.housekeep(call)
            assert await wallet.balance() == ETHER - receipt.fee


async def test_deploy_on_an_empty_chain(on_anvil, monkeypatch):
    with running_anvil() as url:
        monkeypatch.setenv("PROMUS_RPC_URL", url)
        async with host(on_anvil) as (operator, chain, _):
            plan = await plan_deploy(chain, operator)
            assert plan.missing == chain.contracts.own
            with pytest.raises(WalletError, match="has 0 ETH on anvil, but needs"):
                await deploy(chain, operator)

            rpc(url, "anvil_setBalance", operator.address, hex(ETHER))
            fees = sum(receipt.fee for receipt in (await deploy(chain, operator)).values())
            assert plan.likely_cost * 0.7 < fees <= plan.highest_cost
            assert await chain.read(AGENT_NFT.call("name")) == "Promus Agent"
            assert await chain.read(chain.contracts.identity_registry.call("getVersion")) == "2.0.0"
            assert await deploy(chain, operator) == {}
            assert (await plan_deploy(chain, operator)).highest_cost == 0

            rpc(url, "anvil_setCode", AGENT_NFT.address, to_hex(AGENT_NFT.artifact.code[:-1]))
            with pytest.raises(ChainError, match="is not PromusAgentNFT's"):
                await deploy(chain, operator)
            for address in (AGENT_NFT.address, DEPLOYER):
                rpc(url, "anvil_setCode", address, "0x")
            with pytest.raises(ChainError, match="lacks the CREATE2 deployer"):
                await plan_deploy(chain, operator)


async def test_two_deploys_at_once_send_one_transaction(network):
    contract = tiny_contract("00")
    async with host(network) as (operator, chain, _):
        await asyncio.gather(*(deploy(chain, operator, [contract]) for _ in range(2)))
        assert (await chain.code(contract.address), await chain.nonce(operator.address)) == (
            b"\0",
            1,
        )
