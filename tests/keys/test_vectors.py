"""The formats of docs/keys.md are frozen, and that page is enough to read them."""

import base64
import hashlib
import json
from pathlib import Path

import attrs
import pytest
from Crypto.Hash import SHA256
from Crypto.Protocol.KDF import HKDF
from eth_account import Account
from eth_account.messages import encode_typed_data

from promus_core import crypto
from promus_core.chain import Ref
from promus_core.errors import IdentityError
from promus_core.handover import HandoverCode
from promus_core.identity.handover.bundle import BUNDLE
from promus_core.identity.keystore import KEYSTORE
from promus_core.identity.recovery import recovery_key
from support.programs import REPOSITORY

OWN = json.loads(Path(__file__).with_name("vectors.json").read_text())
AGENT = json.loads((REPOSITORY / "tests/identity/vectors.json").read_text())
REF = Ref(AGENT["chain_id"], AGENT["contract"], 7)
PURPOSE = "Ask to receive this Promus agent. This signature moves no token and no money."


def test_the_recovery_code():
    secret = bytes(range(17))
    check = hashlib.sha256(b"promus/1/recovery-code" + secret).digest()[:3]
    assert base64.b32encode(secret + check).decode() == OWN["recovery_code"].replace("-", "")
    stretched = HKDF(secret, 32, b"", SHA256, context=b"promus/1/recovery-key")
    key = (int.from_bytes(stretched) % (crypto.CURVE_ORDER - 1) + 1).to_bytes(32)
    assert recovery_key(OWN["recovery_code"]) == key == bytes.fromhex(OWN["recovery_key"])
    assert crypto.public_key(key).hex() == OWN["recovery_public_key"]


def test_the_handover_code():
    salt, key = bytes.fromhex(AGENT["salt"]), bytes.fromhex(AGENT["unlock_public_key"])
    fields = (
        "string purpose,uint256 agentId,address receiver,"
        "bytes32 salt,bytes publicKey,uint64 expires"
    )
    types = [dict(zip(("type", "name"), each.split(), strict=True)) for each in fields.split(",")]
    values = (PURPOSE, 7, OWN["receiver"], salt, key, 2_000_000_000)
    signed = Account.sign_typed_data(
        AGENT["operator_key"],
        {
            "name": "Promus Handover",
            "version": "1",
            "chainId": 31337,
            "verifyingContract": REF.contract,
        },
        {"Request": types},
        {field["name"]: value for field, value in zip(types, values, strict=True)},
    )
    assert signed.message_hash.hex() == OWN["request_hash"]
    packed = bytes.fromhex(
        f"{31337:016x} {REF.contract[2:]} {7:016x} {OWN['receiver'][2:]} {salt.hex()} {key.hex()}"
        f"{2_000_000_000:016x} {signed.signature.hex()}"
    )
    text = "promus1" + base64.b32encode(packed).decode().lower().rstrip("=")
    code = HandoverCode.parse(text)
    assert code == HandoverCode(REF, *values[2:], bytes(signed.signature))
    assert str(code) == text == OWN["handover_code"]
    assert (
        Account.recover_message(
            encode_typed_data(full_message=code.message), signature=code.signature
        )
        == OWN["receiver"]
    )


def test_the_bundle_opens_to_the_frozen_agent_slot_and_is_no_keystore():
    block, key = bytes.fromhex(OWN["bundle"]), bytes.fromhex(AGENT["unlock_key"])
    slot = (bytes.fromhex(AGENT[table]["agent"]) for table in ("keys", "slots"))
    assert attrs.astuple(BUNDLE.open(block, key)) == (str(REF), *slot)
    assert hashlib.sha256(block).hexdigest() == OWN["bundle_digest"]
    with pytest.raises(IdentityError, match="not one that Promus wrote"):
        KEYSTORE.open(block, key)


def test_the_page_shows_the_same_vectors():
    page = (REPOSITORY / "docs/keys.md").read_text()
    shown = [PURPOSE, *(value for name, value in OWN.items() if name != "bundle")]
    assert [value for value in shown if value not in page] == []
