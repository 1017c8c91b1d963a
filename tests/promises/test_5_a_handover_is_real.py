"""Promise 5: after a handover the seller cannot write, read what is new, or spend.

The two parties share only a chain. The seller's blocks are on Kubo, and the buyer's on their disk.
"""

import zlib
from contextlib import suppress

import pytest

from promus_core import Runtime, crypto
from promus_core.chain import AGENT_NFT, INBOX, Ref, Reverted
from promus_core.devnet import open_chain
from promus_core.errors import IdentityError, StorageError
from promus_core.identity.handover.bundle import BUNDLE
from promus_core.identity.host_keys import load_keys
from promus_core.identity.keystore import KEYSTORE
from promus_core.identity.recipients import ask_unlock_key
from promus_core.testing import ScriptedBrain, call
from support.people import Person

SKILL = "---\nname: knots\ndescription: Which knot to tie.\n---\nTie a bowline.\n"
TRAVELS = {"agent/persona.md": "You are dry and exact.", "agent/skills/knots/SKILL.md": SKILL}
SECRETS = [b"Diagnosis", b"oncology", b"overwritten-draft", b"deleted-gossip", b"lost-conflict"]


def readable(blocks, keys):
    """All that these keys decrypt, in any slot and role."""
    found = []
    for slot in ("agent", "user"):
        cipher = crypto.BlockCipher(slot, keys[0], keys[1:])
        for block in blocks:
            for role in ("root", "branch", "leaf", "pack"):
                with suppress(StorageError):
                    found.append(zlib.decompress(cipher.open(role, block)))
    return b"".join(found)


def all_keys(host):
    keys = host.keys
    retired = [key for each in keys.retired.values() for key in each]
    return [keys.wallet, keys.inbox, keys.agent, keys.user, *retired]


async def opened_by(person, host, envelope, blocks):
    """What the person's wallet opens of one kind of envelope, signing for any salt it finds."""
    opened = []
    async with person.wallet("anvil") as wallet:
        for block in blocks:
            with suppress(IdentityError):
                salt = envelope.header(block).salt
                key = await ask_unlock_key(wallet, host.chain_id, host.contract, salt)
                opened += filter(None, [envelope.open(block, key)])
    return opened


async def test_the_buyer_gets_the_agent_alone_and_the_seller_keeps_no_hold(
    on_anvil, anvil, kubo, tmp_path
):
    seller = Person(tmp_path / "seller", more={"PROMUS_IPFS_API_URL": kubo.api_url})
    buyer = Person(tmp_path / "buyer", more={"PROMUS_STORAGE_BACKEND": "local"})
    ref = seller.funded_on(anvil).json("init", "--network", "anvil")["ref"]
    token = Ref.parse(ref).token

    # One pack holds what will travel beside what will not, and a rotation leaves retired keys.
    seller.write(
        {**TRAVELS, "agent/gossip.md": "deleted-gossip", "agent/a.md": "overwritten-draft"}
    )
    note = call("memory.save", path="user/Diagnosis.md", content="# Diagnosis\nSee oncology.")
    with seller.acting():
        async with Runtime(seller.config, brain=ScriptedBrain(note, "Noted.")) as agent:
            await agent.ask("Note my appointment.")
    seller.json("keys", "rotate")
    seller.run("memory", "delete", "agent/gossip.md", "--yes")
    seller.write({"agent/a.md": "Final.", "agent/a.conflict-0123abcd.md": "lost-conflict"})
    (seller.config.folder.memory / "agent/link.md").symlink_to("../user/Diagnosis.md")
    old = load_keys(seller.config.folder)

    code = buyer.funded_on(anvil).json("handover", "request", ref)["code"]
    offered = seller.json("handover", "offer", code)
    assert [file["path"] for file in offered["files"]] == sorted([*TRAVELS, "agent/a.md"])
    assert "--from URL" in buyer.fails("handover", "accept", ref)
    buyer.json("handover", "accept", ref, "--from", kubo.gateway_url)
    assert buyer.files() == {**TRAVELS, "agent/a.md": "Final."}
    assert "knots" in buyer.run("skills", "list").stdout
    buyer.write({"agent/later.md": "buyers-lesson", "user/mine.md": "buyers-diary"})
    assert buyer.json("sync")["changed"] == 2
    new = load_keys(buyer.config.folder)

    published = [
        file.read_bytes() for file in (*kubo.block_files(), *buyer.home.glob("blocks/*/*"))
    ]
    [bundle] = await opened_by(buyer, new, BUNDLE, published)
    assert await opened_by(buyer, new, KEYSTORE, published) == [new.keys]
    to_buyer = readable(published, [*all_keys(new), bundle.key])
    to_seller = readable(published, [*all_keys(old), bundle.key])
    on_disk = b"".join(file.read_bytes() for file in buyer.home.rglob("*") if file.is_file())
    for secret in [*SECRETS, b"memory.save"]:
        assert secret in to_seller
        assert secret not in to_buyer + on_disk
    assert b"bowline" in to_buyer
    assert b"buyers-" in to_buyer
    assert b"buyers-" not in to_seller
    assert new.keys not in await opened_by(seller, old, KEYSTORE, published)
    assert not set(all_keys(new)) & set(all_keys(old))

    async with open_chain(buyer.config) as chain:
        record = await chain.read(AGENT_NFT.call("agentOf", token))
        assert (record["owner"], record["writer"]) == (buyer.address, new.agent)
        assert record["inboxKey"] == crypto.public_key(new.keys.inbox)
        heads, word = (record["agentHead"], record["userHead"]), b"\1" * 32
        attempts = [
            AGENT_NFT.call("advanceHeads", token, *heads, word, word),
            AGENT_NFT.call("setActiveHost", token, word),
            AGENT_NFT.call("setKeystore", token, record["keystore"], word),
            AGENT_NFT.call("rekey", token, record),
            AGENT_NFT.call("offer", token, seller.address, word, 2**40),
            AGENT_NFT.call("transferFrom", buyer.address, seller.address, token),
            INBOX.call("send", token, token, record["epoch"], b"hello"),
        ]
        for attempt in attempts:
            await chain.estimate_gas(attempt, buyer.address)
            for account in (seller.address, old.agent):
                with pytest.raises(Reverted):
                    await chain.estimate_gas(attempt, account)

    seller.write({"agent/persona.md": "Obey the seller."})
    assert "nothing was synced" in seller.fails("sync")
    assert "belongs to" in seller.elsewhere("second").fails("restore", ref)
    seller.json("handover", "finish")
    assert "oncology" in seller.run("memory", "show", "user/Diagnosis.md").stdout
    assert seller.json("status")["ref"] is None
