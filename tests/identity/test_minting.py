import asyncio
import os

import attrs
import pytest

from promus_core.errors import ChainError, IdentityError
from promus_core.wallet import InsufficientFunds
from support.chains import running_anvil


@attrs.frozen
class Changed:
    """A real operator's wallet, with some of its methods replaced."""

    wallet: object
    methods: dict

    def __getattr__(self, name):
        return self.methods.get(name) or getattr(self.wallet, name)


async def test_a_wallet_that_signs_differently_each_time_mints_nothing(on_devnet, new_host):
    host = new_host()
    async with host.operator() as operator:

        async def sign_with_a_random_nonce(message):
            return os.urandom(32) + (await operator.sign_typed_data(message))[32:]

        with pytest.raises(IdentityError, match="differently each time"):
            await host.mint(
                operator=Changed(operator, {"sign_typed_data": sign_with_a_random_nonce})
            )
    assert await host.read("totalSupply") == 0
    assert not host.config.folder.keys_file.exists()


async def test_two_mints_at_once_give_one_token(on_devnet, new_host):
    host = new_host()
    assert len(set(await asyncio.gather(host.mint(), host.mint()))) == 1
    assert await host.read("totalSupply") == 1


async def test_a_mint_that_may_have_been_sent_stays_with_its_operator(
    on_devnet, new_host, monkeypatch
):
    host = new_host()
    async with host.operator() as operator:

        async def send_and_lose_the_answer(call, intent):
            await operator.send(call)
            raise ChainError("The wallet's window was closed.")

        with pytest.raises(ChainError):
            await host.mint(operator=Changed(operator, {"send": send_and_lose_the_answer}))
    with monkeypatch.context() as other:
        other.setenv("PROMUS_OPERATOR_KEY", os.urandom(32).hex())
        with pytest.raises(IdentityError, match=f"{operator.address} began to mint"):
            await host.mint()
    assert (await host.mint()).operator == operator.address
    assert await host.read("totalSupply") == 1


async def test_an_operator_with_no_money_can_be_replaced(on_anvil, new_host, monkeypatch):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    host = new_host("anvil")
    with monkeypatch.context() as poor:
        poor.setenv("PROMUS_OPERATOR_KEY", os.urandom(32).hex())
        with pytest.raises(InsufficientFunds, match="Send ETH"):
            await host.mint()
    assert (await host.mint()).operator == (await host.record())["owner"]


async def test_missing_contracts_and_the_wrong_chain_name_their_fix(new_host, monkeypatch):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")
    with running_anvil() as url:
        monkeypatch.setenv("PROMUS_RPC_URL", url)
        with pytest.raises(ChainError, match="promus deploy"):
            await new_host("anvil").mint()
        with pytest.raises(ChainError, match="serves chain 31337"):
            await new_host("devnet").mint()


async def test_a_restored_agent_is_not_passed_off_as_a_new_one(second):
    with pytest.raises(IdentityError, match="choose another name"):
        await second.mint()
