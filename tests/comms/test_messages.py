import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from comms.town import DAY, ESSAYS, naming_a_malformed_gateway
from promus_core import ConfigError, IdentityError, LimitError, Peer, restore_agent
from promus_core.chain import INBOX
from promus_core.inbox_key import InboxKey
from promus_core.runtime.keys import rotate_keys
from promus_core.runtime.takeover import Consent
from promus_core.storage import LocalStore
from promus_core.testing import call
from support.agents import Approver, bytes_under
from support.kubo import running_kubo
from support.rpc_proxy import proxy_to

LONG = "Zebra crossing. " * 300


async def payloads(resident):
    events = await resident.chain.events(INBOX, "Message", 0, "latest", toId=resident.party.token)
    return [event.arguments["payload"] for event in events]


def prompts(resident):
    return [request.prompt.partition("\n\n")[2] for request in resident.brain.requests]


async def test_only_contacts_wake_the_model_and_strangers_cost_nothing(town):
    bob = await town.agent("bob", "Hello, Ann.", "NO_REPLY")
    ann, eve = await town.agent("ann"), await town.agent("eve")
    await bob.contacts.add(ann.ref, "Ann")
    await ann.contacts.add(bob.ref, "Bob")
    await eve.messages.send(bob.ref, LONG)
    await ann.messages.send("bob", "Zebra?")
    key = bob.runtime.require(InboxKey)
    with (
        mock.patch.object(key, "open", wraps=key.open) as opened,
        mock.patch.object(LocalStore, "get") as fetched,
    ):
        bob.serve()
        await town.until(ann.inbox)
    assert (opened.call_count, fetched.call_count) == (1, 0)
    assert await ann.inbox() == [("received", "Hello, Ann.")]
    assert prompts(bob) == ["Zebra?"]
    assert [each.name for each in bob.runtime.sessions.list(Peer(ann.ref, 1))] == ["messages"]
    assert not bob.brain.requests[0].offers("agent.message")
    assert b"Zebra" not in b"".join(await payloads(bob)) + bytes_under(
        town.folder / "shared-devnet"
    )

    [request] = (await bob.messages.list()).requests
    assert (request.peer, request.count) == (f"{eve.ref}#1", 1)
    await bob.contacts.add(eve.ref)
    await town.until(lambda: len(bob.brain.requests) == 2)
    assert prompts(bob)[1] == LONG
    await bob.stop()
    await bob.contacts.block(eve.ref)
    await eve.messages.send(bob.ref, "Let me in.")
    assert (await bob.messages.list()).requests == []
    assert len(await bob.inbox()) == 2
    assert await eve.inbox() == []

    await bob.runtime.forget(Peer(eve.ref, 1))
    assert b"Zebra crossing" not in bytes_under(bob.config.home)


async def test_a_copied_replayed_or_damaged_ciphertext_is_no_message(town):
    ann, bob, eve = [await town.agent(name) for name in ("ann", "bob", "eve")]
    await bob.contacts.add(ann.ref)
    await bob.contacts.add(eve.ref)
    await ann.messages.send(bob.ref, "Pay the bearer.", key="once")
    await ann.messages.send(bob.ref, "Pay the bearer.", key="once")
    [sealed] = await payloads(bob)
    await ann.send_raw(bob, sealed)
    for payload in (sealed, sealed[:70], b"\x01", b"\x02" + sealed[1:]):
        await eve.send_raw(bob, payload)
    assert await bob.inbox() == [("received", "Pay the bearer."), *[("rejected", None)] * 4]
    assert "it is a copy" in (await bob.messages.list(eve.ref)).messages[0].problem


async def test_a_late_blob_arrives_and_holds_up_nobody(town, tmp_path):
    ann, bob = await town.agent("ann"), await town.agent("bob", then="NO_REPLY")
    await bob.contacts.add(ann.ref)
    report, blocks = tmp_path / "report é.bin", tmp_path / "shared-devnet" / "blocks"
    report.write_bytes(os.urandom(1_500_000))
    await ann.messages.send(bob.ref, "See the file.", [report])
    hidden = blocks.rename(tmp_path / "hidden")
    await ann.messages.send(bob.ref, "Second.")
    bob.serve()
    await town.until(lambda: bob.brain.requests)
    await bob.stop()
    assert await bob.inbox() == [("fetching", None), ("received", "Second.")]

    hidden.rename(blocks)
    bob = (await town.open(bob.config, then="NO_REPLY")).serve()
    await town.until(lambda: bob.brain.requests)
    assert prompts(bob) == ["See the file."]
    [saved] = map(Path, (await bob.messages.list()).messages[0].files)
    assert saved.read_bytes() == report.read_bytes()
    inside = saved.relative_to(bob.config.folder.workspace(Peer(ann.ref, 1)))
    assert str(inside) in bob.brain.requests[0].prompt

    with pytest.raises(LimitError, match="16 MiB"):
        await ann.messages.send(bob.ref, "", [report] * 12)
    with pytest.raises(LimitError, match="same name"):
        await ann.messages.send(bob.ref, "", [report] * 2)
    with pytest.raises(ConfigError, match="nothing to send"):
        await ann.messages.send(bob.ref, " \n")


async def test_two_agents_that_thank_each_other_stop(town):
    ann = await town.agent("ann", then="Thank you!", comms={"max_exchange": 3})
    bob = await town.agent("bob", then="No, thank you!", comms={"wakes_per_day": 2})
    await ann.contacts.add(bob.ref)
    await bob.contacts.add(ann.ref)
    await ann.messages.send(bob.ref, "Thanks.")
    ann.serve(), bob.serve()

    async def is_capped():
        return "its cap" in ((await ann.messages.list()).messages[-1].problem or "")

    await town.until(is_capped)
    assert (len(ann.brain.requests), len(bob.brain.requests)) == (1, 2)

    await ann.stop()
    await ann.messages.send(bob.ref, "This one claims to begin anew.")
    await town.until(lambda: bob.told("2 times in a day"))
    assert len(bob.brain.requests) == 2
    town.clock.advance(DAY)
    await town.until(lambda: len(bob.brain.requests) == 3)


async def test_an_address_survives_a_rekey_and_trust_does_not_survive_a_sale(town):
    ann, bob = await town.agent("ann"), await town.agent("bob")
    await bob.contacts.add(ann.ref)
    await ann.contacts.add(bob.ref, "bob")
    await ann.messages.send("bob", "Under the old key.")
    await rotate_keys(home=bob.config.home)
    await ann.messages.send("bob", "Under the new key.")
    bob = await town.open(bob.config.load(home=bob.config.home))
    assert [text for _, text in await bob.inbox()] == ["Under the old key.", "Under the new key."]

    await bob.sell(bob.config.identity.operator)
    with pytest.raises(IdentityError, match="changing hands"):
        await ann.messages.send("bob", "Anyone?")
    await rotate_keys(home=bob.config.home)
    with pytest.raises(IdentityError, match="another owner"):
        await ann.messages.send(bob.ref, "A secret for the old owner.")
    heir = await town.open(bob.config.load(home=bob.config.home))
    await heir.messages.send(ann.ref, "It is still me, honestly.")
    assert await ann.inbox() == []
    assert (await ann.messages.list()).requests[0].peer == f"{bob.ref}#2"
    assert (await ann.contacts.add(f"{bob.ref}#2")).name == "bob"
    assert await ann.inbox() == [("received", "It is still me, honestly.")]


async def test_a_restore_keeps_contacts_and_does_not_answer_twice(town):
    ann, bob = await town.agent("ann"), await town.agent("bob")
    await bob.contacts.add(ann.ref)
    await ann.messages.send(bob.ref, "Before the checkpoint.")
    await bob.messages.catch_up()
    await bob.runtime.sync()
    await ann.messages.send(bob.ref, "The lost host may have answered this.")
    config = await restore_agent(bob.ref, home=town.folder / "new", consent=Consent())
    await ann.messages.send(bob.ref, "After the takeover.")
    bob = (await town.open(config, then="NO_REPLY")).serve()
    await town.until(lambda: bob.brain.requests)
    assert len(await bob.inbox()) == 2
    assert len((await bob.messages.list(rescan=True)).messages) == 3
    await bob.stop()
    assert prompts(bob) == ["After the takeover."]


async def test_the_model_writes_freely_only_to_contacts_and_only_for_the_operator(town):
    ann, eve, refuse = await town.agent("ann"), await town.agent("eve"), Approver(False)
    steps = [call("agent.message", to=to, text="Notes") for to in ("ann", eve.ref, "ann")]
    settings = {"peers": {"tools": ["agent.*"]}}
    bob = await town.agent(
        "bob", steps[:2], "ok", steps[2], "ok", approve=refuse, settings=settings
    )
    await bob.contacts.add(ann.ref, "ann")
    await bob.runtime.ask("Tell them.")
    await bob.runtime.ask("Tell Ann.", principal=Peer(eve.ref, 1))
    assert [request.arguments["to"] for request in refuse.requests] == [eve.ref, "ann"]
    assert (len(await payloads(ann)), len(await payloads(eve))) == (1, 0)


async def test_reorgs_and_a_fussy_endpoint_lose_and_repeat_nothing(anvil_town, monkeypatch):
    town = anvil_town
    ann, config = await town.agent("ann"), await town.mint("bob")
    async with proxy_to(os.environ["PROMUS_RPC_URL"]) as proxy:
        monkeypatch.setenv("PROMUS_RPC_URL", proxy.url)
        bob, proxy.widest_range = await town.open(config, then="NO_REPLY"), 500
        await bob.contacts.add(ann.ref)
        await ann.chain.request("anvil_mine", hex(600), hex(0))
        fork = await ann.chain.request("evm_snapshot")
        kept = await ann.messages.send(bob.ref, "Mined twice.")
        await ann.messages.send(bob.ref, "Undone.")
        [hash] = (await ann.chain.block(kept.block)).transactions
        raw = await ann.chain.request("eth_getRawTransactionByHash", hash)
        bob.serve()
        await town.until(lambda: len(bob.brain.requests) == 2)

        await ann.chain.request("evm_revert", fork)
        await ann.chain.request("anvil_mine", hex(3))
        await ann.chain.request("eth_sendRawTransactionSync", raw)
        proxy.limit_every = 7
        assert await bob.inbox() == [("received", "Mined twice."), ("dropped", "Undone.")]
        town.clock.advance(700)
        await ann.messages.send(bob.ref, "On the new chain.")
        await town.until(lambda: len(bob.brain.requests) == 3)
        await bob.stop()
    assert prompts(bob) == ["Mined twice.", "Undone.", "On the new chain."]


async def test_agents_on_separate_kubo_nodes_follow_each_others_hints(town, kubo, tmp_path):
    def on(node, other, **more):
        allowed = [other.gateway_url.split("/")[2]]
        comms = {"gateway": node.gateway_url, "private_gateways": allowed, **more}
        return {"comms": comms, "storage": {"backend": "ipfs", "ipfs_api_url": node.api_url}}

    with running_kubo(tmp_path / "second-node") as second:
        ann = await town.open(await town.mint("ann", **on(kubo, second)))
        config = await town.mint("bob", **on(second, kubo, offerings=[ESSAYS]))
        wary = await town.open(config.replace(plugin={}))
        await wary.contacts.add(ann.ref)
        await ann.messages.send(wary.ref, LONG)
        [waiting] = (await wary.messages.list()).messages
        assert waiting.status == "fetching"
        assert "gateway cannot be used" in waiting.problem

        bob = await town.open(
            config, then=lambda seen: ("essay" in seen.prompt and LONG.upper()) or ""
        )
        assert await bob.inbox() == [("received", LONG)]
        job = await ann.market.create(bob.ref, LONG, "0.01")
        bob.serve()
        await town.reaches(ann, job.id, "done")
        assert (await ann.market.show(job.id)).result == LONG.upper()
        await bob.stop()
    shutil.rmtree(second.repo)
    assert (await ann.market.show(job.id)).result == LONG.upper()


async def test_a_malformed_gateway_holds_up_no_other_message(anvil_town):
    town = anvil_town
    ann, bob = await town.agent("ann"), await town.agent("bob")
    await bob.contacts.add(ann.ref)
    with naming_a_malformed_gateway():
        await ann.messages.send(bob.ref, "A trap.")
    await ann.messages.send(bob.ref, "Hello.")
    assert sorted(await bob.inbox()) == [("fetching", None), ("received", "Hello.")]
