import asyncio
import signal

import pytest

from chain.samples import mint, new_address
from devnet.workers import start
from promus_core.chain import ETHER, GWEI, Call, Reverted, RpcError
from promus_core.clock import Clock
from promus_core.errors import WalletError
from promus_core.wallet import InsufficientFunds, Pending, Superseded
from support.chains import rpc, running_anvil
from wallet.faults import (
    NONCE,
    RECEIPT,
    SEND,
    answer,
    environment,
    host,
    lose_reply,
    lose_request,
    pay,
    pay_and_die,
    refuse,
)

SOON = 0.05


@pytest.fixture
def payee():
    return new_address()


async def leave_pending(network, call, intent, **faults):
    async with host(network, timeout=SOON) as (operator, _, wire):
        wire.faults = faults
        with pytest.raises(Pending) as got:
            await operator.send(call, intent)
    return got.value


async def test_an_intent_is_sent_once(network, payee):
    call = Call(payee, value=5)
    async with host(network) as (operator, chain, _):
        assert await operator.resume("rent") is None
        receipts = await asyncio.gather(*(operator.send(call, "rent") for _ in range(3)))
        assert {*receipts} == {await operator.resume("rent")}
        with pytest.raises(WalletError, match="already names another transaction"):
            await operator.send(Call(payee, value=6), "rent")
        assert await chain.balance(payee) == 5


async def test_a_transaction_takes_four_calls(network, payee):
    async with host(network) as (operator, _, wire):
        await operator.send(Call(payee, value=1))
        wire.asked.clear()
        await operator.send(Call(payee, value=1))
        assert wire.asked[:4] == [NONCE, "eth_estimateGas", SEND, RECEIPT]
        assert set(wire.asked[3:]) == {RECEIPT}


async def test_processes_share_nonces_and_intents(network, payee):
    intents = [f"payment {number}" for number in range(9)]
    workers = [
        start(pay, environment(), network, payee, share)
        for share in (intents[:6], intents[3:], intents[::-1])
    ]
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    async with host(network) as (operator, chain, _):
        assert await chain.balance(payee) == await chain.nonce(operator.address) == 9


@pytest.mark.parametrize("other_first", [False, True])
@pytest.mark.parametrize(
    ("method", "forwarded"),
    [("eth_estimateGas", True), (SEND, False), (SEND, True), (RECEIPT, True)],
)
async def test_killed_at_any_step_it_pays_once(network, payee, method, forwarded, other_first):
    worker = start(pay_and_die, environment(), network, payee, method, forwarded)
    worker.join()
    assert worker.exitcode == -signal.SIGKILL
    async with host(network) as (operator, chain, _):
        for intent in ("other", "rent") if other_first else ("rent", "other"):
            await operator.send(Call(payee, value=1), intent)
        assert await chain.balance(payee) == await chain.nonce(operator.address) == 2


@pytest.mark.parametrize("fault", [lose_request, lose_reply, refuse("upstream timed out")])
async def test_an_unclear_broadcast_is_repeated(network, payee, fault):
    async with host(network) as (operator, chain, wire):

        def once(forward, params):
            del wire.faults[SEND]
            return fault(forward, params)

        wire.faults[SEND] = once
        assert (await operator.send(Call(payee, value=1))).succeeded
        assert await chain.balance(payee) == 1


@pytest.mark.parametrize("old_state", [True, False])
async def test_a_late_receipt_is_pending_and_never_superseded(network, payee, old_state):
    async def pruned(forward, params):
        if old_state or not params[1].startswith("0x"):
            return await forward()
        return await refuse("missing trie node")(forward, params)

    faults = {RECEIPT: answer(result=None), NONCE: pruned}
    pending = await leave_pending(network, Call(payee, value=1), "rent", **faults)
    assert pending.transaction in str(pending)
    async with host(network) as (operator, chain, _):
        assert (await operator.resume("rent")).hash == pending.transaction
        assert await chain.balance(payee) == 1


async def test_a_gateway_that_delivers_twice_does_not_free_the_nonce(network, payee):
    async def mined_then_refused(forward, params):
        await forward()
        return await refuse("nonce too low")(forward, params)

    async with host(network) as (operator, chain, wire):
        wire.faults[SEND] = mined_then_refused
        await operator.send(Call(payee, value=1))
        assert await chain.balance(payee) == 1


async def test_a_node_whose_state_runs_ahead_of_its_blocks_does_not_free_the_nonce(network, payee):
    async def mined_then_refused(forward, params):
        await forward()
        wire.faults = {"eth_blockNumber": answer(result=hex(last)), NONCE: a_block_early}
        return await refuse("nonce too low")(forward, params)

    async def a_block_early(forward, params):
        return {"result": "0x1"} if params[1] == hex(last) else await forward()

    async with host(network) as (operator, chain, wire):
        last = await chain.block_number()
        wire.faults[SEND] = mined_then_refused
        await operator.send(Call(payee, value=1))
        assert await chain.balance(payee) == 1


async def test_another_host_supersedes_an_unsent_transaction(network, payee, tmp_path):
    call = Call(payee, value=1)
    await leave_pending(network, call, "rent", **{SEND: lose_request})
    async with host(network, tmp_path / "other") as (other, _, _):
        for _ in range(6):
            await other.send(call)
    async with host(network) as (operator, chain, _):
        with pytest.raises(Superseded):
            await operator.send(call, "rent")
        await operator.send(call, "rent again")
        assert await chain.balance(payee) == 7


async def test_without_old_state_it_is_superseded_only_much_later(
    on_devnet, payee, tmp_path, monkeypatch
):
    call = Call(payee, value=1)
    await leave_pending(on_devnet, call, "rent", **{SEND: lose_request})
    async with host(on_devnet, tmp_path / "other") as (other, _, _):
        await other.send(call)
    pruned = {"eth_getBlockByNumber": refuse("pruned history unavailable")}
    await leave_pending(on_devnet, call, "rent", **pruned)
    later = Clock().now() + 3600
    monkeypatch.setattr(Clock, "now", lambda _clock: later)
    async with host(on_devnet) as (operator, _, wire):
        wire.faults = pruned
        with pytest.raises(Superseded):
            await operator.resume("rent")


async def test_losing_a_race_for_the_nonce_takes_the_next(network, payee, tmp_path):
    call = Call(payee, value=1)
    async with (
        host(network) as (operator, chain, wire),
        host(network, tmp_path / "b") as (rival, *_),
    ):

        async def overtaken(forward, _params):
            del wire.faults[SEND]
            await rival.send(call)
            return await forward()

        wire.faults[SEND] = overtaken
        await operator.send(call)
        assert await chain.balance(payee) == 2


async def test_a_node_that_is_behind_does_not_reuse_a_nonce(on_devnet, payee):
    async with host(on_devnet) as (operator, chain, wire):
        await operator.send(Call(payee, value=1))

        async def behind_once(_forward, _params):
            del wire.faults[NONCE]
            return {"result": "0x0"}

        wire.faults[NONCE] = behind_once
        await operator.send(Call(payee, value=1))
        assert (await chain.balance(payee), wire.asked.count(SEND)) == (2, 2)


async def test_a_refusal_frees_the_nonce_and_the_intent(network, payee):
    async with host(network) as (operator, chain, wire):
        for value in (1000 * ETHER, await chain.balance(operator.address)):
            with pytest.raises(InsufficientFunds, match=f"{operator.address} has 100 ETH on"):
                await operator.send(Call(payee, value=value), "rent")
        with pytest.raises(WalletError, match="Cannot send -"):
            await operator.send(Call(payee, value=-1), "rent")
        wire.faults[SEND] = refuse("transaction underpriced")
        with pytest.raises(RpcError, match="underpriced"):
            await operator.send(Call(payee, value=2), "rent")
        wire.faults.clear()
        await operator.send(Call(payee, value=1), "rent")
        assert await chain.balance(payee) == await chain.nonce(operator.address) == 1


async def test_an_entry_that_nodes_now_refuse_strands_nothing(on_anvil, anvil, payee):
    large = Call(payee, value=50 * ETHER)
    await leave_pending(on_anvil, large, "large", **{SEND: lose_request})
    async with host(on_anvil) as (operator, chain, _):
        rpc(anvil, "anvil_setBalance", operator.address, hex(ETHER))
        await operator.send(Call(payee, value=1))
        with pytest.raises(Superseded):
            await operator.resume("large")
        assert await chain.balance(payee) == 1


async def test_a_mined_revert_has_its_reason_and_stays_reverted(network, tmp_path):
    call = mint(new_address())
    async with host(network) as (operator, chain, wire):
        await operator.send(call)
        wire.faults["eth_estimateGas"] = answer(result=hex(500_000))  # from before the first mint
        for attempt in (lambda: operator.send(call, "again"), lambda: operator.resume("again")):
            with pytest.raises(Reverted, match="AlreadyMinted") as got:
                await attempt()
            assert not (await chain.receipt(got.value.transaction)).succeeded
        assert await chain.nonce(operator.address) == 2


async def test_fees_follow_the_market_up_to_the_ceiling(on_anvil, payee, monkeypatch):
    def mine_at(gwei):
        rpc(url, "anvil_setNextBlockBaseFeePerGas", hex(gwei * GWEI))
        rpc(url, "evm_mine")

    call = Call(payee, value=1)
    with running_anvil("--no-mining") as url:
        monkeypatch.setenv("PROMUS_RPC_URL", url)
        async with host(on_anvil, timeout=SOON, max_fee_gwei=30) as (operator, chain, _):
            rpc(url, "anvil_setBalance", operator.address, hex(ETHER))
            hashes = []
            for gwei in (80, 80, 20):
                with pytest.raises(Pending) as got:
                    await operator.send(call, "rent")
                hashes.append(got.value.transaction)
                mine_at(gwei)
                if len(hashes) == 2:
                    with pytest.raises(WalletError, match="above the ceiling of 30"):
                        await operator.send(call, "other")
            with pytest.raises(Pending) as got:
                await operator.resume("rent")
            assert len(set(hashes)) == 1
            assert got.value.transaction not in hashes
            mine_at(20)
            receipt = await operator.resume("rent")
            sent = await chain.request("eth_getTransactionByHash", receipt.hash)
            assert int(sent["maxFeePerGas"], 16) == 30 * GWEI
            assert await chain.balance(payee) == await chain.nonce(operator.address) == 1
