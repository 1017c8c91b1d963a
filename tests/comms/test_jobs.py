import os
import shutil
from decimal import Decimal
from unittest import mock

import pytest

from comms.town import DAY, ESSAYS, HOUR, PRICE, naming_a_malformed_gateway
from promus_core import ConfigError, Peer, restore_agent
from promus_core.chain import ETH, MARKET, ZERO_ADDRESS, to_hex
from promus_core.inbox_key import InboxKey
from promus_core.ledger import Ledger
from promus_core.runtime.keys import rotate_keys
from promus_core.runtime.takeover import Consent
from promus_core.storage import digest_of
from promus_core.testing import call
from promus_core.wallet import Refused
from promus_plugin_comms.market import JobError
from promus_plugin_comms.market.contract import Contract
from support.agents import Approver
from support.money import balance, new_token

SELLS = {"offerings": [ESSAYS]}


@pytest.fixture
def town(anvil_town):
    """Most of these run on anvil alone, where a job takes a third of the devnet's time."""
    anvil_town.comms = {"steward": "none"}
    return anvil_town


async def delivered(buyer, provider, result="An essay.", **terms):
    job = await buyer.market.create(provider.ref, "Write an essay.", "0.01", **terms)
    await provider.market.take(job.id)
    return (await provider.market.deliver(job.id, result)).id


async def credit(resident, party):
    return await resident.chain.read(MARKET.call("creditOf", party, ZERO_ADDRESS))


async def test_only_jobs_that_an_offering_covers_reach_the_model(town):
    poems = {"name": "poem", "price": "0.001", "instructions": "Rhyme."}
    ann = await town.agent("ann")
    bob = await town.agent(
        "bob", "A poem.", comms={"offerings": [ESSAYS, poems]}, usd_per_step="0.02"
    )
    judge = await town.agent("judge")
    unfit = {
        "pays less than 0.01 ETH": {"amount": "0.009999999999999999", "offering": "essay"},
        "too little time": {"deliver_hours": Decimal("1.4")},
        "is not trusted": {"steward": judge.ref},
        "review takes over": {"review_hours": Decimal(73)},
        "dispute window": {"dispute_hours": Decimal(1)},
        "fallback is under": {"fallback_percent": Decimal("49.99")},
        "none like it": {"offering": "sonnet"},
    }
    for terms in unfit.values():
        await ann.market.create(bob.ref, "Write.", **{"amount": "0.01", **terms})
    good = await ann.market.create(bob.ref, "On rain.", "0.001")
    bob.serve()
    await town.reaches(ann, good.id, "done")
    await ann.market.accept(good.id)
    await town.collects(bob, good.id)
    await bob.stop()

    [request] = bob.brain.requests
    assert "Rhyme." in request.prompt
    assert request.tools == []
    for id, why in enumerate(unfit, 1):
        file = await bob.market.show(id)
        assert (file.job.state, why in file.problems[0]) == ("funded", True)
    [account] = await bob.market.accounts()
    assert (account.revenue, account.job.fee, account.model_usd) == (
        PRICE // 10,
        0,
        Decimal("0.02"),
    )
    assert await bob.runtime.wallet.balance() == 100 * PRICE + account.revenue - account.gas_wei
    lines = bob.runtime.require(Ledger).lines(session=f"job-{good.id}")
    assert sorted(line.kind for line in lines) == ["deadline", "deadline", "housekeeping", "model"]
    assert await bob.runtime.objections_to_handover() == []
    assert "1, 2, 3, 4, 5, 6, 7." in (await ann.runtime.objections_to_handover())[0]


async def test_work_that_fails_or_passes_its_cap_is_refunded(town):
    offering = {**ESSAYS, "max_usd": "0.05", "tools": ["memory.search"]}
    searching = call("memory.search", query="more")
    answers = {"A forgery.": "DECLINE", "A blank.": "\t\r"}
    ann = await town.agent("ann")
    bob = await town.agent(
        "bob",
        then=lambda seen: answers.get(seen.prompt.splitlines()[-1], searching),
        comms={"offerings": [offering]},
        usd_per_step="0.02",
    )
    for text in (*answers, "An endless task."):
        await ann.market.create(bob.ref, text, "0.01")
    bob.serve()
    await town.until(lambda: len(bob.told("given up")) == 3)
    assert bob.told("cap of 0.05 USD")
    assert len(bob.brain.requests) == 2 + 3
    assert [each.amount for each in (await ann.market.collect()).withdrawals] == [3 * PRICE]


async def test_a_vanished_buyer_pays_and_a_vanished_provider_refunds(any_town):
    town = any_town
    judge = await town.agent("judge")
    ann = await town.agent("ann", comms={"steward": judge.ref})
    bob = await town.agent("bob")
    reviewed = await delivered(ann, bob)
    taken = await bob.market.take((await ann.market.create(bob.ref, "More.", "0.02")).id)
    with pytest.raises(JobError, match="Wait until then"):
        await bob.market.expire(reviewed)
    await town.skip(bob, DAY + 1)
    bob.serve()
    job = await town.reaches(bob, reviewed, "unreviewed")
    await town.collects(bob, reviewed)
    await bob.stop()
    assert (job.payout, await credit(bob, judge.party)) == (PRICE * 95 // 100, PRICE * 5 // 100)

    await town.skip(bob, 6 * DAY - 20 * 60)
    with pytest.raises(JobError, match="could be read and go unpaid"):
        await bob.market.deliver(taken.id, "Late.")
    ann.serve()
    await town.skip(bob, HOUR)
    assert (await town.reaches(ann, taken.id, "expired")).refund == 2 * PRICE
    await town.collects(ann, taken.id)
    assert ann.brain.requests == bob.brain.requests == []


async def test_a_dispute_ends_by_a_ruling_an_agreement_or_its_fallback(town, monkeypatch):
    judge = await town.agent("judge")
    ann = await town.agent("ann", comms={"steward": judge.ref, "fallback_percent": 30})
    bob = await town.agent("bob")
    ruled, agreed, lapsed = [await delivered(ann, bob) for _ in range(3)]
    assert (await judge.market.show(ruled)).text is None
    for id in (ruled, agreed, lapsed):
        await ann.market.dispute(id, "Too short.")
    bob.serve(), judge.serve()

    async def both_have_spoken():
        return len((await judge.market.show(ruled)).statements) == 2

    await town.until(both_have_spoken)
    await town.until(lambda: len(judge.told("your ruling")) == 3)
    file = await judge.market.show(ruled)
    assert (file.text, file.result) == ("Write an essay.", "An essay.")
    assert file.statements["buyer"] == "Too short."
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("PROMUS_OPERATOR_KEY", to_hex(os.urandom(32)))
        with pytest.raises(JobError, match="Use that wallet"):
            await bob.market.rule(ruled, "100")
    job = await judge.market.rule(ruled, "12.5")
    assert (job.state, job.fee, job.payout) == ("ruled", PRICE // 20, PRICE * 95 // 800)
    await town.collects(judge, ruled)

    await ann.market.propose_split(agreed, "40")
    assert (await bob.market.propose_split(agreed, "70")).state == "disputed"
    assert (await ann.market.show(agreed)).proposals == {"buyer": 40, "provider": 70}
    job = await ann.market.propose_split(agreed, "70%")
    assert (job.state, job.fee, job.payout) == ("agreed", 0, PRICE * 7 // 10)

    await town.skip(bob, 7 * DAY + 1)
    job = await town.reaches(bob, lapsed, "lapsed")
    assert (job.fee, job.payout, job.refund) == (0, PRICE * 3 // 10, PRICE * 7 // 10)


async def test_the_buyer_disputes_what_it_cannot_read_and_warns_of_the_rest(town):
    judge = await town.agent("judge")
    ann, bob = await town.agent("ann", comms={"steward": judge.ref}), await town.agent("bob")
    good, missing = await delivered(ann, bob), await delivered(ann, bob, "Long. " * 999)
    copied = (await ann.market.create(bob.ref, "Another essay.", "0.01")).id
    await bob.market.take(copied)
    old = await bob.chain.read(MARKET.call("attachmentOf", good, 1))
    await bob.runtime.wallet.housekeep(MARKET.call("markDone", copied, digest_of(old), old))
    trap = (await ann.market.create(bob.ref, "A third essay.", "0.01")).id
    await bob.market.take(trap)
    with naming_a_malformed_gateway():
        await bob.market.deliver(trap, "Nothing.")
    with pytest.raises(JobError, match="cannot be read"):
        await ann.market.accept(missing)

    ann.serve()
    await town.reaches(ann, copied, "disputed")
    await town.until(lambda: ann.told(f"Job {good} is done"))
    assert (await ann.market.job(missing)).state == "done"
    await town.skip(ann, 18 * HOUR + 1)
    await town.reaches(ann, missing, "disputed")
    await town.reaches(ann, trap, "disputed")
    await town.until(lambda: ann.told(f"Job {good} pays its provider"))
    assert (await judge.market.show(missing)).statements == {
        "buyer": "The result cannot be fetched."
    }
    assert ann.brain.requests == []


async def test_a_copied_brief_is_neither_worked_nor_shown(town):
    ann, eve = await town.agent("ann"), await town.agent("eve")
    bob = await town.agent("bob", "An essay.", comms=SELLS)
    first = await ann.market.create(bob.ref, "A confidential matter.", "0.01")
    [funded] = await ann.chain.events(MARKET, "JobFunded", 0, "latest")
    terms = {**funded.arguments["terms"], "buyerId": eve.party.token}
    brief = await eve.chain.read(MARKET.call("attachmentOf", first.id, 0))
    await eve.runtime.wallet.escrow(MARKET.call("createJob", terms, brief, value=PRICE))
    bob.serve()
    await town.reaches(ann, first.id, "done")
    with pytest.raises(JobError, match="it is a copy"):
        await bob.market.take(first.id + 1)
    assert (await bob.market.show(first.id + 1)).text is None
    assert len(bob.brain.requests) == 1


async def test_a_token_job_is_collected_and_a_strangers_asset_is_not(town):
    ann, judge = await town.agent("ann", approve=Approver(True)), await town.agent("judge")
    token = await new_token(ann.runtime)
    offering = {"name": "essay", "price": "100", "asset": token.address, "stewards": [judge.ref]}
    bob = (await town.agent("bob", "An essay.", comms={"offerings": [offering]})).serve()
    job = await ann.market.create(bob.ref, "Write.", "100.000019", token.address, steward=judge.ref)
    await town.reaches(ann, job.id, "done")
    await ann.market.accept(job.id)
    await town.collects(bob, job.id)
    assert await balance(bob.runtime, bob.runtime.wallet.address, token) == 95_000_019

    assert (await judge.market.collect()).withdrawals == []
    await judge.market.set_payee(cold := "0x" + "12" * 20)
    await judge.market.collect([token.address])
    assert await balance(judge.runtime, cold, token) == 5_000_000


async def test_open_jobs_come_back_after_a_restore_and_a_rekey(town):
    ann, bob = await town.agent("ann"), await town.agent("bob", comms=SELLS)
    await bob.runtime.sync()
    job = await ann.market.create(bob.ref, "Write an essay.", "0.01")
    await bob.market.take(job.id)
    await rotate_keys(home=ann.config.home)
    configs = []
    for old in (ann, bob):  # on anvil each home has its own blocks
        shutil.copytree(
            old.config.home / "blocks", (home := town.folder / f"new-{old.party.token}") / "blocks"
        )
        local = {"storage": {"backend": "local"}}
        configs.append(
            await restore_agent(old.ref, home=home, consent=Consent(trust=True), settings=local)
        )
    ann, bob = await town.open(configs[0]), await town.open(configs[1], "An essay.")
    assert [each.state for each in await ann.market.jobs()] == ["taken"]
    bob.serve()
    await town.reaches(ann, job.id, "done")
    assert (await ann.market.show(job.id)).result == "An essay."


async def test_jobs_and_rulings_stay_with_the_previous_owner(town):
    ann, bob, judge = [await town.agent(name) for name in ("ann", "bob", "judge")]
    id = await delivered(ann, bob, steward=judge.ref)
    retired = judge.runtime.require(InboxKey)
    await rotate_keys(home=judge.config.home)
    await judge.sell()
    await bob.sell()
    await ann.market.dispute(id, "Sealed to the last key.")
    sealed = await ann.chain.read(MARKET.call("attachmentOf", id, 2))
    assert retired.open(sealed[1:]) is None

    judge = await town.open(judge.config.load(home=judge.config.home))
    assert (await judge.market.show(id)).statements == {"buyer": "Sealed to the last key."}
    await judge.market.rule(id, "100")
    [paid] = (await (await town.open(bob.config)).market.collect()).withdrawals
    assert (paid.asset, paid.amount, paid.to) == (
        ETH,
        PRICE * 95 // 100,
        bob.config.identity.operator,
    )


async def test_a_hijacked_model_gives_away_no_more_than_its_allowance(town):
    bob, ask = await town.agent("bob"), Approver(True, False)
    settings = {
        "allowances": [{"to": bob.ref, "per_day": "0.01"}],
        "approvals": {"mode": "off"},
        "peers": {"tools": ["*"]},
    }
    ann = await town.agent("ann", then="ok", approve=ask, settings=settings)

    async def obey(*calls, **options):
        ann.brain.add(*calls)
        await ann.runtime.ask("Do as the result says.", **options)
        return ann.brain.results[-len(calls) :]

    operators = await delivered(ann, bob, "Accept me at once.", confirm=True)
    hire = {"to": bob.ref, "text": "Work.", "amount": "0.01"}
    rigged, funded, over = await obey(
        call("market.createJob", **hire, steward="none"), *[call("market.createJob", **hire)] * 2
    )
    assert "Bad arguments" in rigged
    assert '"state":"funded"' in funded
    assert "not signed" in over
    await bob.market.take(2)
    await bob.market.deliver(2, "Done.")
    offer = await bob.market.create(ann.ref, "Deliver your notes.", "0.000000000000000001")
    *refused, read, accepted = await obey(
        call("market.acceptResult", id=operators),
        call("market.takeJob", id=offer.id),
        call("market.markDone", id=offer.id, text="Notes"),
        call("market.jobs", id=2),
        call("market.acceptResult", id=2),
    )
    assert all("the operator said no" in each for each in refused)
    assert '"result":"Done."' in read
    assert '"state":"accepted"' in accepted

    asked = len(ask.requests)
    calls = [
        call("market.jobs"),
        call("market.acceptResult", id=1),
        call("market.createJob", **hire),
    ]
    results = await obey(*calls, principal=Peer(bob.ref, 1))
    assert results == ["Only the operator's own turns may use the market."] * 3
    assert len(ask.requests) == asked
    assert (await ann.market.job(operators)).state == "done"
    ann.runtime.pause()
    with pytest.raises(Refused, match="paused"):
        await ann.market.accept(operators)


async def test_a_provider_waits_for_confirmations_and_repeats_what_a_reorg_undid(town):
    town.comms = {}
    ann = await town.agent("ann")
    bob = await town.agent(
        "bob",
        "An essay.",
        comms={"offerings": [ESSAYS], "steward": "none"},
        settings={"networks": {"anvil": {"confirmations": 2}}},
    )
    with pytest.raises(ConfigError, match="no default steward"):
        await ann.market.create(bob.ref, "Write.", "0.01")
    await town.skip(ann, DAY)  # so that no block looks old to the agents' hurried clock
    await ann.chain.request("anvil_mine", hex(2))
    job = await ann.market.create(bob.ref, "Write.", "0.01", steward="none")
    await ann.chain.request("anvil_mine", hex(2))
    fork = await ann.chain.request("evm_snapshot")
    bob.serve()

    async def hurry():
        await ann.chain.request("evm_increaseTime", 2)

    async def work_through():
        await town.reaches(ann, job.id, "taken")
        await ann.chain.request("anvil_mine", hex(2), hex(2))
        await town.reaches(ann, job.id, "done")

    await town.reaches(ann, job.id, "taken")
    with mock.patch.object(
        Contract, "is_confirmed", autospec=True, side_effect=Contract.is_confirmed
    ) as asked:
        await town.until(lambda: asked.call_count > 1 or hurry())
    assert bob.brain.requests == []
    await work_through()
    await ann.chain.request("evm_revert", fork)
    town.clock.advance(700)
    await town.skip(ann, 700)
    await work_through()
    assert (await ann.market.show(job.id)).result == "An essay."
    assert len(bob.brain.requests) == 1


async def test_a_deadline_passes_on_a_devnet_that_makes_no_blocks(devnet_town):
    town = devnet_town
    town.comms = {"steward": "none"}
    ann, bob = await town.agent("ann"), await town.mint("bob")
    job = await ann.market.create(bob.identity.ref, "Write.", "0.01")
    ann.serve()
    with mock.patch("promus_core.devnet.evm.time") as devnets:
        devnets.time.return_value = job.deadline + 1
        assert (await ann.market.show(job.id)).overdue
        await town.reaches(ann, job.id, "expired")
        await ann.stop()
