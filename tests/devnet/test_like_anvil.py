"""anvil is the independent check: the same requests must get the same answers."""

import pytest
from eth_account import Account

from chain.samples import ZERO, mint, new_address, tiny_contract
from devnet.workers import SINK, signed
from promus_core.chain import (
    AGENT_NFT,
    DEPLOYER,
    DEVNET,
    ETHER,
    Call,
    Chain,
    HttpEndpoint,
    RpcError,
    to_hex,
)
from promus_core.devnet import Devnet
from support.chains import rpc, running_anvil

RECEIPT_FIELDS = ("status", "gasUsed", "from", "to", "type", "contractAddress", "transactionHash")
VARIES = ("blockHash", "blockNumber", "blockTimestamp", "transactionIndex", "gasPrice")


@pytest.fixture(scope="module")
def twin():
    """An anvil with the devnet's id, so that both take the very same signed bytes."""
    with running_anvil(f"--chain-id={DEVNET.chain_id}") as url:
        call = AGENT_NFT.artifact.deployment
        message = {"from": rpc(url, "eth_accounts")[0], "to": call.to, "data": to_hex(call.data)}
        rpc(url, "eth_sendTransactionSync", message)
        yield url


@pytest.fixture
async def both(twin, tmp_path):
    async with (
        Chain(DEVNET, Devnet(tmp_path / "devnet")) as ours,
        Chain(DEVNET, HttpEndpoint(twin)) as theirs,
    ):
        yield ours, theirs


@pytest.fixture
async def account(both):
    account = Account.create()
    for chain in both:
        await chain.top_up(account.address)
    return account


async def send(both, account, call=None, **fields):
    nonce = await both[0].nonce(account.address)
    if call:
        fields |= {"to": call.to, "data": call.data, "value": call.value}
    raw = signed(account, DEVNET.chain_id, nonce, **fields)
    key = await both[0].request("eth_sendRawTransaction", raw)
    theirs = await both[1].request("eth_sendRawTransactionSync", raw)
    return await both[0].request("eth_getTransactionReceipt", key), theirs


def steady(fields):
    return {name: value for name, value in fields.items() if name not in VARIES}


async def test_the_same_code_is_at_the_same_addresses(both):
    for address in (DEPLOYER, AGENT_NFT.address):
        assert await both[0].code(address) == await both[1].code(address) != b""


async def test_the_pending_block_is_the_next_one(both):
    for chain in both:
        latest, pending = await chain.block(), await chain.block("pending")
        assert (pending.number, pending.transactions) == (latest.number + 1, ())


async def test_transactions_receipts_and_blocks(both, account):
    listed = [{"address": SINK, "storageKeys": [to_hex(ZERO)]}]
    authority = Account.create()
    for chain in both:  # anvil gives the refund for an existing account even to a new one
        await chain.top_up(authority.address)
    delegation = authority.sign_authorization(
        {"chainId": DEVNET.chain_id, "address": SINK, "nonce": 0}
    )
    for fields in [
        {},
        {"gasPrice": 10**10},
        {"gasPrice": 10**10, "accessList": listed},
        {"authorizationList": [delegation]},
        {"data": b"\xff" * 500},
        {"to": None, "value": 0, "data": tiny_contract("00").artifact.creation_code},
        {"to": AGENT_NFT.address, "data": b"none"},
    ]:
        ours, theirs = await send(both, account, **fields)
        assert [ours[name] for name in RECEIPT_FIELDS] == [theirs[name] for name in RECEIPT_FIELDS]
        key = ours["transactionHash"]
        ours, theirs = [await chain.request("eth_getTransactionByHash", key) for chain in both]
        assert steady(ours) == steady(theirs)
        ours, theirs = [
            await chain.request("eth_getBlockByNumber", "latest", True) for chain in both
        ]
        assert set(theirs) - set(ours) <= {"totalDifficulty"}
        for name in ("transactionsRoot", "receiptsRoot", "gasUsed", "logsBloom"):
            assert ours[name] == theirs[name]
        assert ours["transactions"][0]["hash"] == key


async def test_log_filters(both, account):
    starts = [await chain.block_number() + 1 for chain in both]
    for salt in (b"1" * 32, b"2" * 32):
        await send(both, account, mint(new_address(), salt))
    minted, heads = (to_hex(AGENT_NFT.event(name).topic) for name in ("Minted", "HeadsChanged"))
    for query, count in [
        ({}, 10),
        ({"address": [SINK, AGENT_NFT.address], "topics": [minted]}, 2),
        ({"address": SINK}, 0),
        ({"topics": [[minted, heads]]}, 4),
        ({"topics": [minted, None, None, to_hex(b"2" * 32)]}, 1),
        ({"topics": [None, to_hex((1).to_bytes(32))]}, 4),
    ]:
        ours, theirs = [
            await chain.request("eth_getLogs", query | {"fromBlock": hex(start)})
            for chain, start in zip(both, starts, strict=True)
        ]
        # The data holds block numbers.
        assert [steady(log) | {"data": 0} for log in ours] == [
            steady(log) | {"data": 0} for log in theirs
        ]
        assert len(ours) == count
    by_hash = await both[0].request("eth_getLogs", {"blockHash": (await both[0].block()).hash})
    assert by_hash == await both[0].request("eth_getLogs", {}) != []


async def test_estimates_are_enough_and_near_anvils(both, account):
    needs_half_a_million = tiny_contract("6207a1205a11600b575ffd5b00")
    refunds = tiny_contract("60015f555f5f55")
    for call in [
        Call(SINK, value=1),
        Call(SINK, b"\xff" * 500),
        needs_half_a_million.artifact.deployment,
        Call(needs_half_a_million.address),
        refunds.artifact.deployment,
        Call(refunds.address),
    ]:
        ours, theirs = [await chain.estimate_gas(call, account.address) for chain in both]
        assert theirs * 0.98 <= ours <= theirs * 1.02 + 2400
        receipts = await send(both, account, call, gas=ours)
        assert [receipt["status"] for receipt in receipts] == ["0x1", "0x1"]


async def test_refusals(both, account):
    await send(both, account)
    for nonce, fields, words in [
        (0, {"value": 2}, "nonce too low"),
        (1, {"value": 1000 * ETHER}, "insufficient funds"),
        (1, {"gas": 20_000}, "intrinsic gas too low"),
        (1, {"maxFeePerGas": 1}, "less than block base fee"),
        (1, {"chainId": 1}, "invalid chain id"),
    ]:
        raw = signed(account, DEVNET.chain_id, nonce, **fields)
        for chain in both:
            with pytest.raises(RpcError) as got:
                await chain.request("eth_sendRawTransaction", raw)
            assert got.value.says(words)
    for nonce, words in [(0, "already known"), (5, "nonce too high")]:
        with pytest.raises(RpcError, match=words):
            await both[0].request("eth_sendRawTransaction", signed(account, DEVNET.chain_id, nonce))


async def test_fee_history(both, account):
    await send(both, account, maxPriorityFeePerGas=77)
    ours, theirs = [await chain.request("eth_feeHistory", "0x1", "latest", [50]) for chain in both]
    assert ours["reward"] == theirs["reward"] == [[hex(77)]]
    assert len(ours["baseFeePerGas"]) == len(theirs["baseFeePerGas"])
    assert ours["gasUsedRatio"] == theirs["gasUsedRatio"]
