"""`inspect --raw` on contracts that answer as other projects' tokens do."""

import pytest
from eth_abi import encode
from eth_utils import keccak

from promus_core.crypto import cid_of
from promus_core.storage import LocalStore, digest_of
from support.chains import rpc
from support.people import Person, answering

OWNER = Person(None).address
BLOCK = b"the TypeScript Promus's ciphertext"
SLOTS = [("memory-index", digest_of(BLOCK)), ("evil\n\x1b[2J", b"\1" * 32), ("profile", bytes(32))]


@pytest.fixture
def token(on_anvil, anvil, monkeypatch):
    monkeypatch.setenv("PROMUS_STORAGE_BACKEND", "local")

    def token(function, answer=None):
        answers = {
            function: answer or encode(["(string,bytes32)[]"], [SLOTS]),
            "ownerOf": encode(["address"], [OWNER]),
        }
        code = answering({keccak(text=f"{name}(uint256)")[:4]: a for name, a in answers.items()})
        rpc(anvil, "anvil_setCode", address := Person(None).address, code)
        return f"eip155:31337:{address}/7"

    return token


async def test_a_typescript_token_shows_its_cids_and_the_blocks_at_hand(token, promus, home):
    await LocalStore(home / "blocks").put({digest_of(BLOCK): BLOCK})
    ref = token("getIntelligentData")
    found = promus.json("inspect", ref, "--raw")
    assert (found["standard"], found["owner"]) == ("promus-typescript", OWNER)
    there, missing, empty = found["slots"]
    assert (there["cid"], there["size"]) == (cid_of(digest_of(BLOCK)), len(BLOCK))
    assert ("is not in" in missing["problem"], empty["digest"]) == (True, None)
    assert "\nevil \\x1b[2J slot" in promus("inspect", ref, "--raw").stdout
    assert "Add --raw" in promus.fails("inspect", ref)


def test_an_erc_7857_token_shows_its_hashes_and_claims_no_cid(token, promus):
    found = promus.json("inspect", token("intelligentDataOf"), "--raw", "--slot", "memory-index")
    [slot] = found["slots"]
    assert found["standard"] == "erc-7857"
    assert (slot["digest"], slot["cid"]) == ("0x" + digest_of(BLOCK).hex(), None)


def test_anything_else_is_refused_in_one_line(token, promus):
    nothing = f"eip155:31337:{OWNER}/1"
    for ref in (token("tokenURI"), token("intelligentDataOf", b"\xff" * 64), nothing):
        assert "There is no ERC-7857" in promus.fails("inspect", ref, "--raw")
