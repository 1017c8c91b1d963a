import eth_abi
import pytest

from chain.samples import ZERO, mint, minted, new_address, tiny_contract
from promus_core.chain import AGENT_NFT, ZERO_ADDRESS, Call, NotDeployed, Reverted
from promus_core.config import Config
from promus_core.devnet import open_chain
from promus_core.errors import ChainError, ConfigError
from promus_core.wallet import deploy, open_operator

REVERT_WITH_INPUT = "365f5f37365ffd"


@pytest.fixture
async def chain(network):
    async with open_chain(Config(), network) as chain:
        yield chain


@pytest.fixture
async def operator(chain):
    async with open_operator(Config(), chain) as operator:
        yield operator


async def test_views_events_and_custom_errors(chain, operator):
    writer = new_address()
    receipt = await operator.send(mint(writer, value=9))
    token = minted(receipt)
    await operator.send(mint(writer, salt=b"2" * 32))

    agent = await chain.read(AGENT_NFT.call("agentOf", token))
    assert (agent["owner"], agent["writer"]) == (operator.address, writer)
    assert agent["changedAtBlock"] == receipt.block
    assert await chain.read(AGENT_NFT.call("tokensOf", operator.address)) == [token, token + 1]
    assert [await chain.balance(writer, receipt.block - back) for back in (0, 1)] == [9, 0]

    history = await chain.events(AGENT_NFT, "HeadsChanged", 0, "latest", agentId=token)
    assert history == AGENT_NFT.events("HeadsChanged", receipt.logs)
    assert history[0].arguments["keystore"] == b"k" * 32
    assert len(await chain.events(AGENT_NFT, "Minted", 0, "latest", minter=operator.address)) == 2
    assert AGENT_NFT.at(writer).events("Minted", receipt.logs) == []

    with pytest.raises(Reverted, match=r"advanceHeads reverted: StaleHeads\(agentHead=0x00") as got:
        await operator.send(AGENT_NFT.call("advanceHeads", token, b"1" * 32, ZERO, b"2" * 32, ZERO))
    assert got.value.name == "StaleHeads"
    assert got.value.arguments == {"agentHead": ZERO, "userHead": ZERO}
    with pytest.raises(Reverted, match="ERC721NonexistentToken"):
        await chain.read(AGENT_NFT.call("agentOf", token), block=receipt.block - 1)

    by_web3 = chain.web3.eth.contract(AGENT_NFT.address, abi=AGENT_NFT.abi)
    assert await by_web3.functions.writerOf(token).call() == writer


async def test_every_kind_of_revert(chain, operator):
    echo = tiny_contract(REVERT_WITH_INPUT)
    await deploy(chain, operator, [echo])
    text = eth_abi.encode(["string"], ["rate limit\n\x1b[2J"])
    for data, name, ending in [
        (bytes.fromhex("08c379a0") + text, "Error", "reverted: rate limit [2J."),
        (bytes.fromhex("4e487b71") + (0x11).to_bytes(32), "Panic", "arithmetic overflowed."),
        (bytes.fromhex("08c379a0ff"), None, "the unknown error 0x08c379a0."),
        (b"", None, "with no reason."),
    ]:
        with pytest.raises(Reverted) as got:
            await chain.read(Call(echo.address, data))
        assert (got.value.name, got.value.data) == (name, data)
        assert str(got.value).endswith(ending)


async def test_nothing_is_read_from_or_paid_to_a_missing_contract(chain, operator):
    missing = AGENT_NFT.at(new_address())
    with pytest.raises(NotDeployed, match="promus deploy"):
        await chain.read(missing.call("agentOf", 1))
    with pytest.raises(NotDeployed):
        await operator.send(missing.call("setActiveHost", 1, ZERO, value=5))
    assert await chain.nonce(operator.address) == 0

    silent = tiny_contract("00")
    await deploy(chain, operator, [silent])
    with pytest.raises(ChainError, match="does not answer as PromusAgentNFT"):
        await chain.read(AGENT_NFT.at(silent.address).call("agentOf", 1))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("agentOf", (), "do not fit"),
        ("agentOf", (-1,), "do not fit"),
        ("mint", (ZERO, {"keystore": ZERO}), "agentHead"),
        ("burn", (1,), "has no 'burn'"),
        ("safeTransferFrom", (ZERO_ADDRESS, ZERO_ADDRESS, 1), r"Write safeTransferFrom\("),
    ],
)
def test_calls_that_do_not_fit(name, arguments, message):
    with pytest.raises(ConfigError, match=message):
        AGENT_NFT.call(name, *arguments)
