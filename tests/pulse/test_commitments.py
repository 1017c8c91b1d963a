import asyncio
import hashlib
import json

import pytest
from aiohttp import web
from eth_abi import encode
from eth_account import Account
from eth_utils import keccak
from msgspec.structs import replace

from chain.samples import new_address, tiny_contract
from promus_core import (
    ConfigError,
    LimitError,
    Wallet,
    create_agent,
    hookimpl,
    restore_agent,
)
from promus_core.chain import from_hex, to_hex
from promus_core.runtime.takeover import Consent
from promus_core.testing import ScriptedBrain, call
from promus_core.wallet import Refused
from promus_plugin_onchain.listing import Listing
from promus_plugin_onchain.pulse import Attester, Pair, Pulse, PulseError, PulseSettings
from promus_plugin_onchain.pulse.commitments import making, verify_disclosure
from promus_plugin_onchain.pulse.commitments.sealing import open_reasoning
from pulse.actors import in_state, kinds, notices, once_committed, own, sent_count, serving, until
from support.money import allowance, balance, deployed


async def test_a_commitment_is_kept_once_and_only_in_its_window(open_agent, clock):
    agent = await open_agent()
    first, late = await asyncio.gather(*(own(agent).commit(b"same", "Why.") for _ in range(2)))
    assert {first.id, late.id} == {1, 2}
    assert first.closes_at - first.opens_at == 3600
    assert "Commitments are pending (2)" in (await agent.objections_to_handover())[0]
    with pytest.raises(PulseError, match="opens at"):
        await own(agent).reveal(first.id)

    clock.advance(31)
    assert [(await own(agent).reveal(first.id)).state for _ in range(2)] == ["revealed"] * 2
    clock.advance(3601)
    with pytest.raises(PulseError, match="closed at"):
        await own(agent).reveal(late.id)
    assert await sent_count(agent) == 3

    sweeper = agent.require(Pulse).sweeper
    assert [(await sweeper.sweep()).expired for _ in range(2)] == [(late.id,), ()]
    score = await own(agent).score()
    assert (score.tally.kept, score.tally.expired, score.tally.score) == (1, 1, -400)
    assert str(score).endswith("Self-attested: all of it.")


async def test_time_passes_on_a_devnet_that_makes_no_blocks(open_agent):
    agent = await open_agent()
    started = await own(agent).records.now()

    async def has_moved():
        return await own(agent).records.now() > started

    await until(has_moved)


async def test_bad_input_sends_and_saves_nothing(open_agent):
    agent = await open_agent()
    for action, reason, options, error in [
        (b"a" * 4097, "Why.", {}, LimitError),
        (b"a", "é" * 40_000, {}, LimitError),
        (b"a", " \n", {}, PulseError),
        (b"a", "\udcff", {}, PulseError),
        (b"a", "Why.", {"delay": 0}, ConfigError),
        (b"a", "Why.", {"window": 2**32}, ConfigError),
    ]:
        with pytest.raises(error):
            await own(agent).commit(action, reason, **options)
    agent.pause()
    with pytest.raises(Refused, match="paused"):
        await own(agent).commit(b"a", "Why.")
    for id in (0, 1, 2**256):
        with pytest.raises(PulseError, match="no commitment"):
            await own(agent).reveal(id)
    with pytest.raises(PulseError, match="no agent"):
        await own(agent).score("devnet:99")
    assert (own(agent).promises.all(), await sent_count(agent)) == ([], 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"attester_url": "https://attester.example"},
        {"attester": new_address(), "attester_url": "http://attester.example"},
        {"trading_api_url": "https://[bad"},
        {"commit_payments": True, "delay_seconds": 600},
        {"delay_seconds": 9},
    ],
)
def test_unsound_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        PulseSettings(**settings)


def test_a_pair_names_tokens_by_address():
    with pytest.raises(ConfigError, match="not its symbol"):
        Pair(sell="ETH", buy="USDC", min_price=1)


async def test_the_secret_is_saved_first_and_a_repeat_finishes_what_was_cut_short(
    open_agent, clock, monkeypatch
):
    agent, housekeep, saved = await open_agent(), Wallet.housekeep, []

    async def die_after_sending(wallet, *arguments):
        saved.extend(own(await open_agent()).promises.all())
        await housekeep(wallet, *arguments)
        raise asyncio.CancelledError

    with monkeypatch.context() as patch:
        patch.setattr(Wallet, "housekeep", die_after_sending)
        with pytest.raises(asyncio.CancelledError):
            await own(agent).commit(b"act", "Why.")
    assert [promise.action for promise in saved] == [b"act"]

    restarted = await open_agent()
    made = await own(restarted).commit(b"act", "Why.")
    assert (made.id, await sent_count(agent)) == (1, 1)

    clock.advance(31)
    own(agent).promises.save(replace(saved[0], nonce=bytes(32)))
    with pytest.raises(PulseError, match="would be a violation"):
        await own(agent).reveal(1)
    assert await sent_count(agent) == 1


async def test_a_restored_agent_keeps_and_discloses_what_its_lost_host_committed_to(
    open_agent, make_agent, clock, tmp_path, devnet
):
    lost = await open_agent()
    synced = await own(lost).commit(b"synced", "The first secret reason.")
    await lost.sync()
    stray = await own(lost).commit(b"after the checkpoint", "The second secret reason.")
    assert not any(b"secret reason" in f.read_bytes() for f in devnet.rglob("*") if f.is_file())

    async def agree(review):
        return Consent()

    config = await restore_agent(str(own(lost).ref), home=tmp_path / "new", consent=agree)
    agent = await make_agent(config, auto_sync=False)
    assert [promise.action for promise in own(agent).promises.all()] == [b"synced"]
    agent.pause()  # which stops no deadline
    clock.advance(30 + 2800)
    async with serving(agent):
        await in_state(agent, synced.id, "revealed")
        await in_state(agent, stray.id, "revealed")

    first, second = [await own(agent).disclose(each.id) for each in (synced, stray)]
    assert second.reasoning == "The second secret reason."
    assert (await verify_disclosure(config, second)).id == stray.id
    for forgery in (
        replace(second, reasoning="A better reason."),
        replace(second, id=first.id),
        replace(second, key=first.key),
        replace(first, id=second.id, block=second.block),
    ):
        with pytest.raises(PulseError):
            await verify_disclosure(config, forgery)


async def test_the_keeper_holds_when_asked_and_sweeps_other_agents(open_agent, make_agent, clock):
    other = await make_agent(await create_agent("other", plugins=["onchain"]), auto_sync=False)
    forgotten = await own(other).commit(b"a", "Why.", window=60)
    agent = await open_agent({"sweep_minutes": 5})
    missed = await own(agent).commit(b"m", "Why.", window=60)
    held = await own(agent).commit(b"b", "Why.", hold=True)
    prompt = await own(agent).commit(b"c", "Why.")
    with pytest.raises(PulseError, match="another agent's"):
        await own(agent).reveal(forgotten.id)
    clock.advance(100)
    async with serving(agent):
        await in_state(agent, prompt.id, "revealed")
        await in_state(agent, forgotten.id, "expired")
        assert (await own(agent).get(held.id)).state == "pending"
        clock.advance(2700)
        await in_state(agent, held.id, "revealed")

        async def is_tidy():
            return not own(agent).promises.all()

        await until(is_tidy)
        assert f"Commitment {missed.id} was not kept" in notices(agent)


class RemoteAttester:
    """It signs only terms that name it, and whose digests are of what it was shown."""

    def __init__(self):
        self.account, self.signer = Account.create(), None

    async def handle(self, request):
        if request.headers.get("Authorization") != "Bearer attester-test-token":
            return web.Response(status=401)
        body = await request.json()
        terms = body["typed_data"]["message"]
        nonce, action, block, key = (from_hex(body[k]) for k in ("nonce", "action", "block", "key"))
        digest = keccak(
            encode(["uint256", "bytes32", "bytes"], [int(terms["agentId"]), nonce, action])
        )
        if (
            terms["attester"] != self.account.address
            or terms["intentHash"] != to_hex(digest)
            or terms["reasoningDigest"] != to_hex(hashlib.sha256(block).digest())
            or open_reasoning(block, key, digest) != body["reasoning"]
            or "hunch" in body["reasoning"]
        ):
            return web.Response(status=422)
        signed = (self.signer or self.account).sign_typed_data(full_message=body["typed_data"])
        return web.json_response({"signature": to_hex(signed.signature)})


async def test_a_remote_attester_vouches_or_nothing_is_committed(open_agent, serve, monkeypatch):
    remote = RemoteAttester()
    async with serve("/attest", remote.handle) as server:
        address = remote.account.address
        agent = await open_agent({"attester": address, "attester_url": f"{server.url}/attest"})
        with pytest.raises(PulseError, match="PROMUS_ATTESTER_TOKEN"):
            await own(agent).commit(b"a", "Why.")
        monkeypatch.setenv("PROMUS_ATTESTER_TOKEN", "attester-test-token")
        with pytest.raises(PulseError, match="HTTP 422"):
            await own(agent).commit(b"a", "A hunch.")
        remote.signer = Account.create()
        with pytest.raises(PulseError, match="signature is not that of"):
            await own(agent).commit(b"a", "Why.")
        assert (own(agent).promises.all(), await sent_count(agent)) == ([], 0)
        remote.signer = None
        made = await own(agent).commit(b"a", "Why.")
    assert (made.attestation, made.facts()["self_attested"]) == (f"attested by {address}", False)
    score = await own(agent).score()
    assert (score.tally.pending, score.self_attested.pending) == (1, 0)
    assert (await own(agent).score(attester=new_address())).tally.pending == 0


async def test_a_plugin_attests_for_a_contract_wallet(open_agent):
    wallet = tiny_contract("631626ba7e60e01b5f5260205ff3")  # ERC-1271: it accepts anything

    class Plugin:
        __name__ = "notary"

        @hookimpl
        def register_services(self, services):
            services.add(Attester, lambda _ctx: self)

        async def attest(self, request):
            return b"noted"

    settings = {"attester": wallet.address}
    with pytest.raises(PulseError, match="Nothing signs"):
        await own(await open_agent(settings)).commit(b"a", "Why.")
    agent = await open_agent(settings, plugins=["onchain", Plugin()])
    await deployed(agent, wallet)
    assert (await own(agent).commit(b"a", "Why.")).attester == wallet.address


async def test_a_later_listing_is_given_the_history(open_agent, clock):
    agent = await open_agent()
    made = await own(agent).commit(b"a", "Why.")
    clock.advance(31)
    await own(agent).reveal(made.id)
    assert (await own(agent).score()).unpublished is None
    async with Listing(agent) as listing:
        await listing.register()
    assert (await own(agent).score()).unpublished == 1
    assert [await own(agent).publish() for _ in range(2)] == [1, 0]


async def test_the_model_commits_to_a_hash_and_only_so_often(open_agent, clock, monkeypatch):
    monkeypatch.setattr(making, "MOST_PENDING", 1)
    brain = ScriptedBrain(then="Done.")
    agent = await open_agent(
        {"pairs": [{"sell": "ETH", "buy": new_address(), "min_price": "1"}]}, brain=brain
    )
    commit = call("pulse.commit", action="A private plan.", reason="Why.")
    brain.add(commit, commit, call("pulse.keep", id=1), call("pulse.score"))

    async def after_the_refusal(_task):
        async def was_refused():
            return len(brain.results) == 2

        await until(was_refused)

    await once_committed(agent, clock, agent.ask("Go."), after_the_refusal)
    made, refused, kept, score = brain.results
    assert "Commitment 1 (self-attested)" in made
    assert "commitments are open" in refused
    assert kept == "Commitment 1 is revealed (self-attested)."
    assert "1 kept (0 executed, 1 only revealed)" in score
    assert (await own(agent).introspect(1)).action == keccak(b"A private plan.")
    assert (await own(agent).disclose(1)).reasoning == "A private plan.\n\nWhy."
    declared = [tool for tool in brain.requests[0].tools if tool["name"].startswith("pulse")]
    assert len(declared) == 4
    assert len(json.dumps(declared, separators=(",", ":"))) < 1000


async def test_the_opt_in_puts_the_models_payments_behind_a_commitment(open_agent, clock):
    payee, stranger = new_address(), new_address()
    brain = ScriptedBrain(
        call("chain.send", to=stranger, amount="0.01"),
        call("chain.send", to=payee, amount="0.01"),
        "Done.",
    )
    allowances = {"allowances": [allowance(payee, "1")]}
    agent = await open_agent({"commit_payments": True}, allowances, brain=brain)

    async def nothing_is_paid_yet(_task):
        assert await balance(agent, payee) == 0

    await once_committed(agent, clock, agent.ask("Pay."), nothing_is_paid_yet)
    assert await balance(agent, payee) == 10**16
    assert (await own(agent).introspect(1)).action == encode(
        ["address", "uint256", "bytes32"], [payee, 10**16, keccak(b"")]
    )
    await agent.wallet.pay(payee, "0.01")  # the host's own code is not the model
    assert kinds(agent) == ["housekeeping", "housekeeping", "payment", "payment"]
    assert (await own(agent).score()).tally.kept == 1
