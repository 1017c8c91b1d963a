"""The stored format is frozen: these vectors must stay readable, and the page must stay true."""

import json
import os
from pathlib import Path

import pytest
from eth_account import Account

from identity import stranger
from promus_core import crypto
from promus_core.chain import AGENT_NFT, DEVNET
from promus_core.errors import IdentityError
from promus_core.identity.keystore import KEYSTORE as ENVELOPE
from promus_core.identity.keystore import unlock_key, unlock_message
from promus_core.snapshot import Vault, read_files, read_tree, writing
from promus_core.storage import CheckedStore, LocalStore, digest_of
from support.programs import REPOSITORY

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text())
BLOCKS = {digest_of(block): block for block in map(bytes.fromhex, VECTORS["blocks"])}
SLOTS = {name: bytes.fromhex(digest) for name, digest in VECTORS["slots"].items()}
KEYSTORE = BLOCKS[SLOTS["keystore"]]
SALT, SIGNATURE, UNLOCK_KEY = (
    bytes.fromhex(VECTORS[name]) for name in ("salt", "signature", "unlock_key")
)


def test_the_unlock_key_follows_from_the_operators_signature():
    message = unlock_message(VECTORS["chain_id"], VECTORS["contract"], SALT)
    signed = Account.sign_typed_data(VECTORS["operator_key"], full_message=message)
    assert (signed.message_hash.hex(), signed.signature) == (VECTORS["message_hash"], SIGNATURE)
    assert unlock_key(SIGNATURE, SALT) == UNLOCK_KEY
    assert crypto.public_key(UNLOCK_KEY).hex() == VECTORS["unlock_public_key"]

    high_s = (crypto.CURVE_ORDER - signed.s).to_bytes(32)
    assert unlock_key(SIGNATURE[:32] + high_s + b"\0", SALT) == UNLOCK_KEY


@pytest.mark.parametrize("slot", ["agent", "user"])
async def test_both_readers_read_the_frozen_agent(slot, tmp_path):
    expected = {path: text.encode() for path, text in VECTORS["files"][slot].items()}
    keys, store, files = ENVELOPE.open(KEYSTORE, UNLOCK_KEY), LocalStore(tmp_path), {}
    await store.put(BLOCKS)
    vault = Vault(slot, keys.cipher(slot), CheckedStore(store))
    tree = await read_tree(vault, SLOTS[slot])
    await read_files(vault, tree.entries(), lambda entry, data: files.update({entry.path: data}))
    assert files == expected
    assert tree.branches
    assert crypto.key_id(getattr(keys, slot)).hex() == VECTORS["key_ids"][slot]

    theirs = stranger.read_keys(
        KEYSTORE, VECTORS["operator_key"], VECTORS["chain_id"], VECTORS["contract"]
    )
    assert {name: key.hex() for name, key in theirs.items()} == VECTORS["keys"]
    assert stranger.read_slot(BLOCKS, slot, theirs[slot], SLOTS[slot]) == expected


async def test_a_stranger_reads_what_is_published_today(first, blocks, monkeypatch):
    monkeypatch.setattr(writing, "_LEAF_BYTES", 100)
    first.write({f"user/é/{number}.md": str(number) for number in range(130)})
    first.write({"user/long.md": "long " * 300_000, "user/empty.md": ""})
    await first.sync()

    stored = {bytes.fromhex(file.name): file.read_bytes() for file in blocks.glob("*/*")}
    record, operator = await first.record(), os.environ["PROMUS_OPERATOR_KEY"]
    keys = stranger.read_keys(
        stored[record["keystore"]], operator, DEVNET.chain_id, AGENT_NFT.address
    )
    assert Account.from_key(keys["wallet"]).address == record["writer"]
    assert crypto.public_key(keys["inbox"]) == record["inboxKey"]
    assert first.files() == {
        path.replace("memory", slot, 1): content.decode()
        for slot in ("agent", "user")
        for path, content in stranger.read_slot(
            stored, slot, keys[slot], record[f"{slot}Head"]
        ).items()
    }


def test_a_keystore_opens_for_its_recipients_only_and_is_bound_to_its_header():
    assert ENVELOPE.open(KEYSTORE, crypto.new_key()) is None
    for damaged in (KEYSTORE.replace(b'"unlock"', b'"unlick"'), KEYSTORE[:-1], KEYSTORE[:50]):
        with pytest.raises(IdentityError, match="not one that Promus wrote"):
            ENVELOPE.open(damaged, UNLOCK_KEY)
    with pytest.raises(IdentityError, match="Upgrade Promus"):
        ENVELOPE.open(b"\x02" + KEYSTORE[1:], UNLOCK_KEY)


def test_the_page_shows_the_same_vectors():
    page = (REPOSITORY / "docs/format.md").read_text()
    shown = [VECTORS[name] for name in ("message_hash", "unlock_key", "unlock_public_key")]
    shown += [*VECTORS["key_ids"].values(), *VECTORS["slots"].values(), stranger.PURPOSE]
    assert [
        value for value in [*shown, crypto.cid_of(SLOTS["keystore"])] if value not in page
    ] == []
