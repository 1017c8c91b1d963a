"""Two operators, as they would type it."""

import base64
import json

import pytest
from a2a.types import AgentCard
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import ParseDict

from listing.registry import skill
from promus_core import Chain, Runtime
from promus_core.chain import Reverted

OFFERING = """
[[plugin.comms.offerings]]
name = "sonnet"
price = "0.01"
instructions = "SECRET house style"
"""


def valid_a2a(card):
    validate_proto_required_fields(ParseDict(card, AgentCard()))  # unknown keys are errors too
    return card


async def test_found_hired_rated_and_handed_over(ann, bob):
    ref = ann.json("init")["ref"]
    ann.write(
        {
            "agent/skills/tides/SKILL.md": skill(
                "tides", "Predicts tides.", "visibility: public\ntags: [harbour]\n", "SECRET steps"
            ),
            "agent/skills/diary/SKILL.md": skill("diary", "SECRET skill", ""),
            "user/prefs.md": "SECRET note",
        }
    )
    file = ann.config.folder.config_file
    file.write_text(file.read_text() + OFFERING)
    register = ("listing", "register", "--name", "Marina", "--description", "Knows the sea.")
    assert '"name": "Marina"' in ann.run(*register, code=2).stderr
    assert "has no listing" in ann.fails("listing", "show")

    made = ann.json(*register)
    card = valid_a2a(made["card"])
    assert (made["agent_id"], made["custody"]) == (0, "vault")
    assert [each["name"] for each in card["skills"]] == ["sonnet", "tides"]
    assert [each["protocolBinding"] for each in card["supportedInterfaces"]] == ["urn:promus:inbox"]
    async with Runtime(ann.config, auto_sync=False) as agent:
        chain = agent.require(Chain)
        uri = await chain.read(chain.contracts.identity_registry.call("tokenURI", 0))
    published = base64.b64decode(uri.partition(",")[2])
    assert b"SECRET" not in published
    assert json.loads(published) == made["registration"]
    assert made["registration"]["registrations"][0]["agentId"] == 0
    assert ann.json(*register)["txs"] == []

    buyer = bob.json("init")["ref"]
    for words in ("marina", "tides", "harbour", "sonnet"):
        assert [hit["ref"] for hit in bob.json("listing", "find", words)["hits"]] == [ref]
    assert bob.json("listing", "show", "diary")["hits"] == []
    bob.json("message", "send", "listing:0", "Hello.")
    ann.json("contacts", "add", buyer)
    assert ann.json("message", "list")["messages"][0]["text"] == "Hello."

    bob.json("market", "create", "listing:0", "Rhyme.", "--amount", "0.01", "--steward", "none")
    rate = ("listing", "feedback", 1, "--score", 90)
    assert "not been delivered" in bob.fails(*rate)
    ann.json("market", "take", 1)
    ann.json("market", "done", 1, "Done.")
    bob.json("market", "accept", 1)
    assert "Only the buyer" in ann.fails(*rate)
    bob.json(*rate[:-1], 10)
    bob.json(*rate)
    before = bob.json("listing", "show", ref)
    assert (before["verified"], before["card"], before["owner"]) == (True, card, ann.address)
    assert before["reputation"]["jobs"] == {"count": 1, "clients": 1, "mean": 90}
    assert (before["reputation"]["unchecked"], before["wallet"]) == ({}, ann.config.identity.agent)

    carol = bob.elsewhere("carol")
    code = carol.json("handover", "request", "listing:0")["code"]
    ann.json("handover", "offer", code, "--keep-balance")
    assert "handover cancel" in ann.fails("listing", "custody", "simple")
    assert carol.json("handover", "accept", made["listing"])["problems"] == []
    new = {"owner": bob.address, "wallet": carol.config.identity.agent}
    assert bob.json("listing", "show", "0") == before | new

    assert "no longer has the agent's keys" in ann.fails("listing", "set", "--name", "Mine")
    async with Runtime(ann.config, auto_sync=False) as old:
        with pytest.raises(Reverted, match="NotOperator"):
            await old.wallet.housekeep(chain.contracts.vault.call("setURI", 1, "ipfs://mine"))
    assert "out of date" in carol.run("status").stdout  # the seller's offering did not travel
    renewed = carol.json("listing", "set")["card"]
    assert renewed == card | {"skills": card["skills"][1:]}
    assert "out of date" not in carol.run("status").stdout


def test_a_listings_id_restores_and_pays(ann, bob):
    ref = ann.json("init")["ref"]
    valid_a2a(ann.json("listing", "register", "--custody", "simple")["card"])
    assert ann.elsewhere("new").json("restore", "0")["ref"] == ref
    assert bob.json("inspect", "devnet:listing:0", "--raw")["ref"] == ref
    assert "linked to no Promus agent" in bob.fails("restore", "1")

    bob.json("init")
    assert bob.json("allow", "listing:0", "--per-day", "1")["allowances"][0]["to"] == ref
    sent = bob.json("transfer", "--to", "listing:0", "--amount", "0.1")
    assert sent["to"] == ann.config.identity.agent
    assert "not an address" in bob.fails("transfer", "--to", "0", "--amount", "0.1")
    assert "The devnet has no ENS" in bob.fails("transfer", "--to", "a.eth", "--amount", "0.1")
    assert "The devnet has no ENS" in ann.fails("ens", "link", "agent.you.eth")
    assert "The devnet has no ENS" in ann.fails("ens", "show")
    code = bob.json("handover", "request", ref)["code"]
    assert "promus listing custody vault" in ann.fails("handover", "offer", code)
