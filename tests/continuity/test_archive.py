"""The archive's format, and what a reader refuses."""

import gzip
import hashlib
import io
import json
import os
import tracemalloc
from pathlib import Path

import pytest
from Crypto.Cipher import AES

from promus_core import LimitError, StorageError
from promus_core.archive import find_files, pack, unpack
from promus_core.archive.sealing import CHUNK_BYTES, Sealer

PASSPHRASE = "correct horse"
HEADER = 33
VECTOR = json.loads((Path(__file__).with_name("vectors") / "archive.json").read_text())


def read_as_the_docs_say(archive, passphrase):
    header, size = archive[:HEADER], CHUNK_BYTES + 16
    cost, salt = header[16], header[17:]
    key = hashlib.scrypt(passphrase.encode(), salt=salt, n=2**cost, r=8, p=1, dklen=32)
    payload = b""
    for number, start in enumerate(range(HEADER, len(archive), size)):
        chunk = archive[start : start + size]
        cipher = AES.new(key, AES.MODE_GCM, nonce=number.to_bytes(11) + bytes([len(chunk) < size]))
        payload += cipher.update(header).decrypt_and_verify(chunk[:-16], chunk[-16:])
    return gzip.decompress(payload)


def sealed(content):
    sealer = Sealer(target := io.BytesIO(), PASSPHRASE)
    sealer.write(gzip.compress(content, 0))
    sealer.finish()
    return target.getvalue()


def entry(path, data=b"x", **changes):
    fields = {"path": path, "size": len(data), "executable": False, "modified": 0} | changes
    return json.dumps(fields).encode() + b"\n" + data


@pytest.fixture
def open_archive(tmp_path):
    def open_archive(archive, passphrase=PASSPHRASE):
        (file := tmp_path / "archive").write_bytes(archive)
        (into := tmp_path / "out" / os.urandom(4).hex()).mkdir(parents=True)
        return unpack(file, passphrase, into), into

    return open_archive


def test_the_fixed_vector(open_archive):
    archive = bytes.fromhex(VECTOR["archive"])
    assert read_as_the_docs_say(archive, VECTOR["passphrase"]).decode() == VECTOR["content"]
    about, into = open_archive(archive, VECTOR["passphrase"])
    assert (about["name"], (into / "agent/config.toml").read_text()) == ("ada", "plugins = []\n")


def test_files_come_back_whole_in_little_memory(tmp_path):
    (folder := tmp_path / "in").mkdir()
    big = os.urandom(20 * CHUNK_BYTES)
    (folder / "big").write_bytes(big)
    (folder / "run\né.sh").touch(0o755)
    (folder / "link").symlink_to("big")
    files, others = find_files(folder, "agent")
    (into := tmp_path / "out").mkdir()
    tracemalloc.start()
    with (tmp_path / "archive").open("wb") as target:
        pack(target, "caf\u00e9 au lait", {}, files)
    unpack(tmp_path / "archive", "cafe\u0301 au lait", into)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (others, peak < 10 * CHUNK_BYTES) == (["agent/link"], True)
    assert (into / "agent/big").read_bytes() == big
    assert (into / "agent/big").stat().st_mtime_ns == (folder / "big").stat().st_mtime_ns
    assert (into / "agent/run\né.sh").stat().st_mode & 0o777 == 0o700
    assert big in read_as_the_docs_say((tmp_path / "archive").read_bytes(), "caf\u00e9 au lait")


def test_any_damage_is_noticed(open_archive):
    whole, size = sealed(b"{}\n" + entry("a", bytes(2 * CHUNK_BYTES))), CHUNK_BYTES + 16
    header, first, second, last = (
        whole[:HEADER],
        *(whole[HEADER + size * n :][:size] for n in range(3)),
    )
    open_archive(header + first + second + last)
    for damaged in (
        header,
        header + first + second,
        header + second + first + last,
        whole + b"more",
        whole[:-1],
        whole[:20] + bytes([whole[20] ^ 1]) + whole[21:],
        whole[:16] + b"\x40" + whole[17:],  # a cost that no machine could pay
    ):
        with pytest.raises(StorageError, match="damaged"):
            open_archive(damaged)
    with pytest.raises(StorageError, match="passphrase is wrong"):
        open_archive(whole, "wrong horse")


@pytest.mark.parametrize(
    "content",
    [
        *(entry(path) for path in ("../x", "/x", "a/../../x", "a//b", "", "a\0", "a/" * 99 + "b")),
        entry("a") + entry("a"),
        entry("a") + entry("a/b"),
        entry("a", size=5),
        entry("a", size=-1),
        entry("a" * 50_000),
        b"not json\n",
    ],
    ids=lambda content: repr(content[:30]),
)
def test_a_malformed_archive_writes_nothing_outside(open_archive, tmp_path, content):
    with pytest.raises(StorageError, match="nothing was imported"):
        open_archive(sealed(b"{}\n" + content))
    assert not list(tmp_path.rglob("x"))


def test_an_archive_past_the_limits_is_refused_before_it_is_read(open_archive, monkeypatch):
    with pytest.raises(LimitError, match="32 GiB"):
        open_archive(sealed(b"{}\n" + entry("a", size=2**40)))
    monkeypatch.setattr("promus_core.archive.entries.MAX_FILES", 1)
    with pytest.raises(LimitError, match="at most 1 files"):
        open_archive(sealed(b"{}\n" + entry("a") + entry("b")))
