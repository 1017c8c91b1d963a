"""The manual's vectors, read by its own recipe and by the plugin."""

import base64
import hashlib
import re
from functools import partial

import ecies
import pytest
import yaml
from Crypto.Cipher import AES
from msgspec import msgpack

from promus_core import crypto
from promus_plugin_comms import formats
from promus_plugin_comms.formats import Content, Evidence, File, Letter, Unreadable
from support.programs import REPOSITORY

PAGE = (REPOSITORY / "docs" / "messages-and-jobs.md").read_text()
VECTORS = {
    name: base64.b64decode(text)
    for name, text in yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]).items()
}
K = [bytes([number]) * 32 for number in range(7)]


def test_the_manual_is_enough_to_read_the_vectors():
    def own(key, purpose, sealed):
        heading, _, value = ecies.decrypt(key, sealed[1:]).partition(b"\0")
        assert (sealed[0], heading) == (1, b"promus/1/" + purpose)
        return msgpack.decode(value)

    def under(key, purpose, sealed, context=b""):
        cipher = AES.new(key, AES.MODE_GCM, nonce=sealed[1:13])
        cipher.update(b"promus/1/" + purpose + context)
        return msgpack.decode(cipher.decrypt_and_verify(sealed[13:-16], sealed[-16:]))

    assert own(K[2], b"message", VECTORS["message"]) == {
        "chain": 776687,
        "sender": [1, 1],
        "recipient": [2, 1],
        "id": b"\7" * 16,
        "depth": 0,
        "parcel": {"type": "content", "text": "Hello."},
    }
    brief = msgpack.decode(VECTORS["brief"][1:])
    assert own(K[1], b"job/key", brief["buyer_key"]) == K[4]
    assert own(K[2], b"job/key", brief["provider_key"]) == K[4]
    assert brief["commitment"] == hashlib.sha256(b"promus/1/job/commitment" + K[4]).digest()
    assert under(K[4], b"job/brief", brief["brief"]) == {
        "chain": 776687,
        "buyer": [1, 1],
        "provider": [2, 1],
        "offering": "essay",
        "parcel": {"type": "content", "text": "Write."},
    }
    pointer = {
        "type": "pointer",
        "key": K[5],
        "blocks": [hashlib.sha256(VECTORS["block"]).digest()],
    }
    assert under(K[4], b"job/result", VECTORS["result"], K[6]) == pointer
    assert under(K[5], b"parcel", VECTORS["block"])["files"] == [{"name": "a.txt", "data": b"A"}]
    evidence = {"terms": K[6], "side": 0, "key": K[4], "statement": "Poor."}
    assert own(K[3], b"job/evidence", VECTORS["evidence"]) == evidence


def test_the_plugin_reads_the_vectors_and_each_only_as_what_it_is():
    provider, steward = partial(crypto.unwrap, K[2]), partial(crypto.unwrap, K[3])
    letter = formats.open_own(provider, "message", VECTORS["message"], Letter)
    assert letter == Letter(776687, (1, 1), (2, 1), b"\7" * 16, 0, Content("Hello."))
    sealed = formats.read_sealed_brief(VECTORS["brief"])
    key = formats.open_own(provider, "job/key", sealed.provider_key, bytes)
    assert formats.open_brief(sealed, key).parcel == Content("Write.")
    pointer = formats.open_result(key, K[6], VECTORS["result"])
    content = formats.decode(formats.open_under(pointer.key, "parcel", VECTORS["block"]), Content)
    assert content == Content("See file.", (File("a.txt", b"A"),))
    assert formats.open_own(steward, "job/evidence", VECTORS["evidence"], Evidence).key == key

    with pytest.raises(Unreadable, match="purpose"):
        formats.open_own(provider, "message", sealed.provider_key, bytes)
    with pytest.raises(Unreadable, match="committed"):
        formats.open_brief(sealed, K[5])
    with pytest.raises(Unreadable, match="decrypt"):
        formats.open_result(key, K[5], VECTORS["result"])


@pytest.mark.parametrize("name", ["../x", "/x", "..", "", "a\\b", "a\nb", "a\0", "é" * 101])
def test_a_senders_file_name_is_a_plain_name(name):
    content = {"type": "content", "text": "", "files": [{"name": name, "data": b""}]}
    with pytest.raises(Unreadable):
        formats.decode(msgpack.encode(content), Content)
