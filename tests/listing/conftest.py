import pytest

from support.chains import rpc, running_anvil
from support.ens_chain import install_ens
from support.people import Person


@pytest.fixture
def ann(on_devnet, tmp_path):
    return Person(tmp_path / "ann")


@pytest.fixture
def bob(on_devnet, tmp_path):
    return Person(tmp_path / "bob")


@pytest.fixture
async def agent(make_payer):
    return await make_payer(settings={"plugins": ["onchain"]})


@pytest.fixture(scope="package")
def ens_chain():
    """A chain of its own, as Ethereum is to an agent on Arbitrum."""
    with running_anvil() as url:
        yield install_ens(url)


@pytest.fixture
def ens(ens_chain, monkeypatch):
    monkeypatch.setenv("PROMUS_ENS_RPC_URL", ens_chain.url)
    empty = rpc(ens_chain.url, "evm_snapshot")
    yield ens_chain
    rpc(ens_chain.url, "evm_revert", empty)
