"""Promise 3, for money: through races, kills, outages and a second host."""

import asyncio
import itertools
import shutil
import signal
from collections import Counter
from contextlib import suppress

import attrs
import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from chain.samples import new_address
from devnet.workers import processes, start
from promus_core import restore_agent
from promus_core.chain import ETHER, Chain
from promus_core.clock import DAY
from promus_core.config import WalletConfig
from promus_core.devnet import Devnet, open_chain
from promus_core.home import devnet_folder
from promus_core.ledger import Ledger
from promus_core.testing import ManualClock, ScriptedBrain, call
from promus_core.wallet import (
    Pending,
    Refused,
    Superseded,
    allow,
    forget_unknown_spending,
)
from support.agents import Approver
from support.money import MILLI, allowance, balance, funded_config, new_token
from support.rpc_proxy import proxy_to
from wallet.faults import RECEIPT, SEND, answer, environment, lose_reply, lose_request
from wallet.mortal import Killed, Life, die_after_broadcast, race


@pytest.fixture
def payee():
    return new_address()


async def test_twenty_payments_of_5_race_for_30_from_two_processes(network, payee):
    config = await allow(await funded_config(network, "payer"), allowance(payee, "0.030"))
    gate = processes.Barrier(2)
    workers = [start(race, environment(), payee, "0.005", 10, gate) for _ in range(2)]
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    async with open_chain(config) as chain:
        assert await chain.balance(payee) == 30 * MILLI
        assert await chain.nonce(config.identity.agent) == 6


async def test_a_model_killed_after_broadcast_is_told_and_cannot_pay_again(
    on_devnet, payee, make_agent
):
    config = await allow(await funded_config(on_devnet, "payer"), allowance(payee, "1"))
    worker = start(die_after_broadcast, environment(), payee)
    worker.join()
    assert worker.exitcode == -signal.SIGKILL

    again = call("chain.send", to=payee, amount="0.001")
    brain = ScriptedBrain(again, "Paid.", again, "Paid again.")
    agent = await make_agent(config, brain=brain, plugins=["onchain"], auto_sync=False)
    await agent.ask("Go on.", session="rent")
    [line] = [line for line in agent.require(Ledger).lines() if line.tx]
    assert f"sent as {line.tx} and may still be mined" in brain.requests[0].everything
    assert "nothing new was sent" in brain.results[-1]
    assert await balance(agent, payee) == MILLI

    await agent.ask("Now pay next month's too.", session="rent")
    assert await balance(agent, payee) == 2 * MILLI


async def test_behind_a_bad_endpoint_it_is_pending_and_then_paid_once(
    on_anvil, anvil, payee, make_agent, monkeypatch, clock
):
    config = (await funded_config(on_anvil, "payer")).replace(
        allowances=[allowance(payee, "0.003")], wallet=WalletConfig(receipt_timeout_seconds=0.1)
    )
    async with proxy_to(anvil) as proxy:
        monkeypatch.setenv("PROMUS_RPC_URL", proxy.url)
        agent = await make_agent(config, auto_sync=False)
        proxy.replies_to_drop[SEND], proxy.hides_receipts, proxy.limit_every = 1, True, 9
        hashes = set()
        for _ in range(2):
            with pytest.raises(Pending) as got:
                await agent.wallet.pay(payee, "0.001")
            hashes.add(got.value.transaction)
        proxy.hides_receipts, proxy.limit_every = False, None
        sent = await agent.wallet.pay(payee, "0.001")
        assert ({sent.receipt.hash}, sent.repeated) == (hashes, True)
        assert await balance(agent, payee) == MILLI

        proxy.hides_receipts = True
        with pytest.raises(Pending):
            await agent.wallet.pay(payee, "0.001")
        proxy.hides_receipts = False
        clock.advance(2 * 3600)  # by then, the same payment is another one
        assert not (await agent.wallet.pay(payee, "0.001")).repeated
        assert await balance(agent, payee) == 3 * MILLI


@pytest.mark.parametrize("intent", ["rent", None])
async def test_killed_at_each_step_in_turn_it_pays_and_counts_once(on_devnet, intent):
    config = (await funded_config(on_devnet, "payer")).replace(allowances=[allowance("*", "1")])
    clock = ManualClock()
    async with open_chain(config) as chain:
        for steps in itertools.count():
            payee, key, finished = new_address(), intent and f"{intent} {steps}", False
            async with Life(config, chain, clock, timeout=5) as life:
                life.fuse.steps_left = steps
                with suppress(Killed):
                    finished = await life.wallet.pay(payee, "0.001", intent=key)
            async with Life(config, chain, clock, timeout=5) as life:
                if not finished:
                    await life.wallet.pay(payee, "0.001", intent=key)
                [room] = (await life.wallet.limits()).allowances
            assert await chain.balance(payee) == MILLI
            assert room.left == ETHER - (steps + 1) * MILLI
            if finished:
                break
    assert steps > 20


FAULTS = {
    "none": {},
    "request lost": {SEND: lose_request},
    "reply lost": {SEND: lose_reply},
    "receipt late": {RECEIPT: answer(result=None)},
}


def test_no_history_of_kills_and_faults_loses_doubles_or_overspends(on_devnet):
    per_day, names, seen = 7, itertools.count(), Counter()

    class Payments(RuleBasedStateMachine):
        """Payment n sends n thousandths of an ETH to a payee of its own."""

        def __init__(self):
            super().__init__()
            self.runner, self.clock = asyncio.Runner(), ManualClock()
            self.run = self.runner.run
            config = self.run(funded_config(on_devnet, f"payer-{next(names)}"))
            self.config = config.replace(allowances=[allowance("*", f"0.00{per_day}")])
            self.chain = open_chain(config)
            self.life = Life(self.config, self.chain, self.clock)
            self.payees = {number: new_address() for number in range(1, 6)}
            self.acknowledged = set()

        def survive(self, work, steps, fault):
            self.life.fuse.steps_left, self.life.wire.faults = steps, FAULTS[fault]
            try:
                return self.run(work)
            except Killed:
                seen["killed"] += 1
                self.run(self.life.aclose())
                self.life = Life(self.config, self.chain, self.clock)
            except (Pending, Refused, Superseded) as error:
                seen[type(error).__name__] += 1
            finally:
                self.life.fuse.steps_left, self.life.wire.faults = None, {}

        troubles = {  # noqa: RUF012
            "steps": st.none() | st.integers(8, 40),
            "fault": st.sampled_from(list(FAULTS)),
        }

        @rule(numbers=st.lists(st.integers(1, 5), min_size=1, max_size=3), **troubles)
        def pay(self, numbers, steps, fault):
            for number in numbers:
                work = self.life.wallet.pay(
                    self.payees[number], f"0.00{number}", intent=str(number)
                )
                if self.survive(work, steps, fault):
                    seen["paid"] += 1
                    self.acknowledged.add(number)

        @rule(**troubles)
        def reconcile(self, steps, fault):
            self.survive(self.life.wallet.reconcile(), steps, fault)

        @rule()
        def wait_a_day(self):
            self.clock.advance(DAY)

        @invariant()
        def each_is_paid_at_most_once_and_within_its_days_allowance(self):
            lines = [line for line in self.life.ledger.lines() if line.status != "superseded"]
            days, arrived = {line.payee: line.at // DAY for line in lines}, Counter()
            for number, payee in self.payees.items():
                received = self.run(self.chain.balance(payee))
                assert received in {number * MILLI, number * MILLI * (number in self.acknowledged)}
                if received:
                    arrived[days[payee]] += number
            assert max(arrived.values(), default=0) <= per_day

        def teardown(self):
            try:
                assert self.run(self.settle()) == []
                self.each_is_paid_at_most_once_and_within_its_days_allowance()
                lines = self.life.ledger.lines()
                paid = sum(int(line.amount[-1]) for line in lines if line.status == "confirmed")
                spent = paid * MILLI + sum(line.fee_wei for line in lines)
                assert self.run(self.life.wallet.balance()) == ETHER - spent
            finally:
                self.run(self.life.aclose())
                self.run(self.chain.aclose())
                self.runner.close()

        async def settle(self):
            await self.life.wallet.reconcile()
            return await self.life.wallet.reconcile()

    run_state_machine_as_test(
        seed(20270102)(Payments),
        settings=settings(
            max_examples=12,
            stateful_step_count=10,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert {"killed", "paid", "Pending", "Refused"} <= seen.keys()


@pytest.mark.parametrize("sent_again_by", ["the repeat", "a sync just before"])
async def test_a_repeat_after_a_long_outage_pays_once(make_payer, payee, clock, sent_again_by):
    agent = await make_payer(allowance(payee, "1"))
    async with Life(agent.config, agent.require(Chain), clock) as life:
        life.wire.faults[SEND] = lose_request
        with pytest.raises(Pending, match="will not send it twice"):
            await life.wallet.pay(payee, "0.001")
    clock.advance(8 * 3600)
    async with Devnet(devnet_folder(agent.config.home)) as devnet:
        await devnet.advance(8 * 3600)
    if sent_again_by == "a sync just before":
        await agent.wallet.reconcile()
    assert (await agent.wallet.pay(payee, "0.001")).repeated
    assert await balance(agent, payee) == MILLI
    assert not (await agent.wallet.pay(payee, "0.001")).repeated


async def test_a_drain_that_was_lost_during_a_pause_can_be_repeated(make_payer, payee, clock):
    agent = await make_payer(approve=Approver(True))
    token = await new_token(agent, 5)
    agent.pause()
    async with Life(agent.config, agent.require(Chain), clock, 0.2, Approver(True)) as life:
        life.wire.faults[SEND] = lose_request
        with pytest.raises(Pending):
            await life.wallet.drain(payee, [token.address])
        life.wire.faults.clear()
        assert len(await life.wallet.drain(payee, [token.address])) == 2
    assert await balance(agent, payee, token) == 5


async def test_a_pause_holds_back_a_payment_that_no_node_has(on_devnet, payee):
    config = (await funded_config(on_devnet, "payer")).replace(allowances=[allowance("*", "1")])
    async with open_chain(config) as chain, Life(config, chain, ManualClock()) as life:
        life.wire.faults[SEND] = lose_request
        with pytest.raises(Pending):
            await life.wallet.pay(payee, "0.001", intent="rent")
        life.wire.faults.clear()
        life.pause.switch(on=True)
        assert len(await life.wallet.reconcile()) == 1
        assert await chain.balance(payee) == 0
        life.pause.switch(on=False)
        assert (await life.wallet.resume("rent")).succeeded


async def test_a_drain_during_a_pause_cancels_a_held_back_payment(make_payer, payee, clock):
    agent = await make_payer(allowance("*", "1"), approve=Approver(True))
    async with Life(agent.config, agent.require(Chain), clock) as life:
        life.wire.faults[SEND] = lose_request
        with pytest.raises(Pending):
            await life.wallet.pay(payee, "0.001", intent="rent")
    agent.pause()
    assert len(await agent.wallet.drain()) == 1
    agent.resume()
    with pytest.raises(Superseded):
        await agent.wallet.resume("rent")
    [room] = (await agent.wallet.limits()).allowances
    assert (await balance(agent, payee), room.left) == (0, ETHER)


@pytest.mark.parametrize(("gas", "attempts"), [(30_000, 2), (10**10, 1)])
async def test_signing_again_at_a_higher_fee_is_under_the_gas_cap(on_devnet, payee, gas, attempts):
    config = (await funded_config(on_devnet, "payer")).replace(allowances=[allowance("*", "1")])
    async with open_chain(config) as chain, Life(config, chain, ManualClock()) as life:
        life.wire.faults[SEND] = lose_request
        with pytest.raises(Pending):
            await life.wallet.pay(payee, "0.001", intent="rent")
        life.wire.faults["eth_estimateGas"] = answer(result=hex(gas))
        [entry] = await life.wallet.reconcile()
        assert len(entry.attempts) == attempts
        assert (await life.wallet.limits()).gas_spent == entry.attempts[0].terms.most


@pytest.fixture
async def hosts(network, payee, make_agent, tmp_path):
    """One agent on two hosts, of which the first is active."""
    rules = [allowance(payee, "0.003")]
    config = await funded_config(network, "payer")
    settings = {"storage": attrs.asdict(config.storage, filter=lambda _, value: value is not None)}
    if network == "anvil":
        shutil.copytree(config.home / "blocks", tmp_path / "second" / "blocks")
    other = await restore_agent(
        config.identity.ref, home=tmp_path / "second", plugins=(), settings=settings
    )
    return [
        await make_agent(each.replace(allowances=rules), auto_sync=False, approve=Approver(False))
        for each in (config, other)
    ]


async def test_one_host_at_a_time_spends_and_the_count_moves_with_it(hosts, payee):
    first, second = hosts
    with pytest.raises(Refused, match="only the active host"):
        await second.wallet.pay(payee, "0.001")
    paid = await first.wallet.pay(payee, "0.002", intent="invoice 1")
    for day in first.require(Ledger).days() * 2:
        second.require(Ledger).import_day(first.require(Ledger).export_day(day))
    assert (await second.wallet.take_over()).succeeded
    assert await second.wallet.take_over() is None

    with pytest.raises(Refused, match="only the active host"):
        await first.wallet.pay(payee, "0.001")
    assert (await second.wallet.pay(payee, "0.002", intent="invoice 1")).receipt == paid.receipt
    await second.wallet.pay(payee, "0.001")
    with pytest.raises(Refused, match="0 ETH left"):
        await second.wallet.pay(payee, "0.001")
    assert await balance(first, payee) == 3 * MILLI


async def test_spending_that_the_ledger_cannot_explain_closes_the_allowances(hosts, payee):
    first, second = hosts
    await first.wallet.pay(payee, "0.001")
    await second.wallet.take_over()
    with pytest.raises(Refused, match="another host may have spent"):
        await second.wallet.pay(payee, "0.001")
    forget_unknown_spending(second.config)
    await second.wallet.pay(payee, "0.001")


@pytest.mark.parametrize("when", ["our payment was lost", "just before our broadcast"])
async def test_a_takeover_at_the_expected_nonce_is_noticed(hosts, payee, clock, when):
    first, second = hosts

    async def overtaken(forward, _params):
        del life.wire.faults[SEND]
        await second.wallet.take_over()
        return await forward()

    async with Life(first.config, first.require(Chain), clock, timeout=0.2) as life:
        await life.wallet.pay(payee, "0.001")
        if when == "our payment was lost":
            life.wire.faults[SEND] = lose_request
            with pytest.raises(Pending):
                await life.wallet.pay(payee, "0.001", intent="lost")
            life.wire.faults.clear()
            await second.wallet.take_over()
        else:
            life.wire.faults[SEND] = overtaken
        with pytest.raises(Refused, match="only the active host"):
            await life.wallet.pay(payee, "0.001", intent="next")
    assert await balance(first, payee) == MILLI
