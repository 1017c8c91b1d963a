import hashlib
import json
import multiprocessing

import pytest

from promus_core import PromusError, StorageError
from promus_core.activity import SEGMENT_BYTES, ActivityLog
from promus_core.clock import Clock
from promus_core.state import State

FIRST, SECOND = ["CREATE TABLE t (a)"], ["ALTER TABLE t ADD b DEFAULT 2"]


def test_migrations_run_once_whole_and_never_backwards(tmp_path):
    state = State(tmp_path / "state.db")
    state.migrate("x", [FIRST])
    state.execute("INSERT INTO t VALUES (1)")
    with pytest.raises(StorageError):
        state.migrate("x", [FIRST, [*SECOND, "NOT SQL"]])
    state.migrate("x", [FIRST, SECOND])
    state.migrate("x", [FIRST, SECOND])
    assert state.execute("SELECT * FROM t") == [(1, 2)]
    with pytest.raises(StorageError, match="newer Promus"):
        state.migrate("x", [FIRST])
    assert (tmp_path / "state.db").stat().st_mode & 0o777 == 0o600


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    (tmp_path / "state.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match=r"state\.db: file is not a database"):
        State(tmp_path / "state.db")
    assert (tmp_path / "state.db").read_bytes().startswith(b"not a database")


def append_many(folder, writer):
    log = ActivityLog(folder, "host", Clock())
    for number in range(600):
        log.record("test", writer=writer, number=number)


def test_processes_append_to_one_chain_of_segments(tmp_path):
    context = multiprocessing.get_context("fork")
    writers = [context.Process(target=append_many, args=(tmp_path, n)) for n in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    entries = ActivityLog(tmp_path, "reader", Clock()).tail(9999)
    for writer in range(3):
        assert [e["number"] for e in entries if e["writer"] == writer] == list(range(600))
    segments = [path.read_bytes() for path in sorted((tmp_path / "host").iterdir())]
    assert len(segments) > 2
    assert max(map(len, segments)) < SEGMENT_BYTES + 100
    links = [json.loads(segment.splitlines()[0])["previous"] for segment in segments]
    assert links == ["", *(hashlib.sha256(segment).hexdigest() for segment in segments[:-1])]


def test_hosts_are_merged_by_time_and_a_torn_line_costs_only_itself(tmp_path, clock):
    a, b = ActivityLog(tmp_path, "a", clock), ActivityLog(tmp_path, "b", clock)
    a.record("one")
    new_entries = a.follow()
    for log, event in ((b, "two"), (a, "three")):
        with (tmp_path / "a/00000001.jsonl").open("ab") as segment:
            segment.write(b'{"at":1,"ev')
        clock.advance(1)
        log.record(event)
    assert [(e["host"], e["event"]) for e in a.tail(9)] == [
        ("a", "one"),
        ("b", "two"),
        ("a", "three"),
    ]
    assert [entry["event"] for entry in new_entries()] == ["two", "three"]
    assert new_entries() == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://rpc.example/v2/Zx81kQpLmN4vB7cD2eF9gH3j", "https://rpc.example/v2/[redacted]"),
        ("https://rpc.example/?apikey=abc&x=1", "https://rpc.example/?apikey=[redacted]&x=1"),
        ("wss://me:pw@rpc.example:8546/", "wss://[redacted]@rpc.example:8546/"),
        (
            "https://t.example/bot123456:AAF-x_9aBcDeFgHiJ/getMe",
            "https://t.example/[redacted]/getMe",
        ),
        ("key sk-ant-api03-abcdefghijklmnopqrstuv.", "key [redacted]."),
        (f"got {'ab' * 32}", "got [redacted]"),
        (f"https://scan.example/tx/0x{'cd' * 32}", None),
        ("https://blog.example/how-to-tie-a-bowline-in-2027", None),
    ],
)
def test_errors_never_show_a_key(monkeypatch, text, shown):
    monkeypatch.setenv("PROMUS_OPERATOR_KEY", "0x" + "ab" * 32)
    assert str(PromusError(text)) == (shown or text)
