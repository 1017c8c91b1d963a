"""A reader written from docs/format.md, which imports nothing of Promus."""

import base64
import hashlib
import json
import zlib

import coincurve
from Crypto.Cipher import AES
from Crypto.Hash import SHA256
from Crypto.Protocol.KDF import HKDF
from eth_account import Account
from msgspec import msgpack

N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141
PURPOSE = (
    "Unlock a Promus agent. Whoever gets this signature can read its memory and spend from its "
    "wallet. Sign it only for Promus on your own machine."
)


def sha256(data):
    return hashlib.sha256(data).digest()


def gcm(key, nonce, ciphertext, tag, associated=b""):
    cipher = AES.new(key, AES.MODE_GCM, nonce=nonce)
    cipher.update(associated)
    return cipher.decrypt_and_verify(ciphertext, tag)


def unseal(key, sealed, associated):
    return gcm(key, sealed[:12], sealed[12:-16], sealed[-16:], associated)


def read_keys(block, operator_key, chain_id, contract):
    assert block[0] == 1
    end = 3 + int.from_bytes(block[1:3])
    header = json.loads(block[3:end])
    salt = base64.b64decode(header["salt"])
    signed = Account.sign_typed_data(
        operator_key,
        {
            "name": "Promus Keystore",
            "version": "1",
            "chainId": chain_id,
            "verifyingContract": contract,
        },
        {"Unlock": [{"name": "purpose", "type": "string"}, {"name": "salt", "type": "bytes32"}]},
        {"purpose": PURPOSE, "salt": salt},
    )
    secret = signed.r.to_bytes(32) + min(signed.s, N - signed.s).to_bytes(32)
    stretched = HKDF(secret, 32, salt, SHA256, context=b"promus/1/unlock-key")
    unlock = coincurve.PrivateKey.from_int(int.from_bytes(stretched) % (N - 1) + 1)
    [wrapped] = [
        base64.b64decode(recipient["wrapped_key"])
        for recipient in header["recipients"]
        if base64.b64decode(recipient["public_key"]) == unlock.public_key.format()
    ]
    shared = coincurve.PublicKey(wrapped[:65]).multiply(unlock.secret).format(compressed=False)
    wrapping_key = HKDF(wrapped[:65] + shared, 32, b"", SHA256)
    content_key = gcm(wrapping_key, wrapped[65:81], wrapped[97:], wrapped[81:97])
    body = json.loads(unseal(content_key, block[end:], block[:end] + b"promus/1/keystore"))
    return {name: base64.b64decode(body[name]) for name in ("wallet", "inbox", "agent", "user")}


def read_slot(blocks, slot, key, head):
    """The slot's files by path. `blocks` maps digests to blocks."""

    def payload(digest, role):
        block = blocks[digest]
        assert block[:9] == b"\x01" + sha256(b"promus/1/key-id" + key)[:8]
        label = f"promus/1/{slot}/{role}".encode()
        return zlib.decompress(unseal(key, block[9:], block[:9] + label))

    def below(children, role):
        return [item for _, digest in children for item in msgpack.decode(payload(digest, role))]

    root = msgpack.decode(payload(head, "root"))
    children = root["children"]
    for _ in range(root["height"]):
        children = below(children, "branch")
    files = {}
    for path, size, _executable, _modified, digest, extents in below(children, "leaf"):
        content = b"".join(payload(pack, "pack")[at : at + length] for pack, at, length in extents)
        assert (len(content), sha256(content)) == (size, digest)
        files[path] = content
    return files
