import os

import pytest

from promus_core.errors import LimitError, NoteError
from promus_core.principals import OPERATOR, Guest, Peer

ALICE = Guest("alice")


def public(text):
    return f"---\nvisibility: public\n---\n{text}"


def all_that_is_seen(view):
    seen = [view.index(), view.list(), view.persona(), view.identity(), view.versions()]
    seen += [view.search(query) for query in ("apples pears", "secret")]
    for path in ("agent/secret.md", "agent/SECRET.md", "agent/bad.md", "user/secret.md"):
        for action in (view.read, view.delete, view.versions, view.sensitivity):
            try:
                seen.append(action(path))
            except NoteError as error:
                seen.append(str(error))
    return seen


@pytest.mark.parametrize("principal", [ALICE, Peer("devnet:2", 1)])
def test_private_notes_change_nothing_that_a_guest_sees(memory, put, principal):
    memory.write_starter("Ada")
    memory.save("agent/a.md", public("apples"))
    memory.save("agent/b.md", public("pears"))
    view = memory.view(principal)
    view.save("user/mine.md", "my own words")
    before = all_that_is_seen(view)
    for number in range(60):
        put(f"agent/private-{number}.md", "secret apples")
    memory.save("agent/secret.md", "secret")
    memory.save("agent/identity.md", "secret")
    memory.save("user/secret.md", "an earlier secret")
    memory.save("user/secret.md", public("secret"))
    put("agent/bad.md", b"\xff")
    memory.view(Guest("Alice")).save("user/secret.md", public("secret apples"))
    memory.refresh()
    assert all_that_is_seen(view) == before
    listed = [note.path for note in view.list()]
    assert listed == ["agent/a.md", "agent/b.md", "agent/persona.md", "user/mine.md"]
    assert [hit.path for hit in view.search("apples")] == ["agent/a.md"]
    assert view.search("my own words")[0].path == "user/mine.md"
    assert view.read("agent/A.md").body == "apples"
    assert "mine" not in memory.index()


def test_a_note_made_private_by_hand_is_hidden_at_once(memory, put):
    for number in range(200):
        put(f"user/{number}.md", "enough notes for the rescan to rest")
    memory.save("agent/identity.md", public("apples"))
    view = memory.view(ALICE)
    assert (view.identity(), view.index()) == ("apples", "- agent/identity.md: apples\n")
    put("agent/identity.md", "apples")
    assert (view.identity(), view.index(), view.list(), view.search("apples")) == ("", "", [], [])
    assert memory.identity() == "apples"


def test_a_guest_cannot_write_outside_their_scope(memory):
    for path in ("agent/persona.md", "Agent/skills/a/SKILL.md", "user/../agent/a.md"):
        with pytest.raises(NoteError):
            memory.view(ALICE).save(path, "x")
    assert memory.list() == []


def test_the_quota_counts_growth(memory):
    view = memory.view(ALICE, max_bytes=100)
    view.save("user/a.md", "x" * 60)
    view.save("user/a.md", "y" * 100)
    with pytest.raises(LimitError, match="quota is 100"):
        view.save("user/b.md", "z")
    memory.view(ALICE, max_bytes=10).save("user/a.md", "y" * 50)
    assert [note.size for note in view.list()] == [50]


def test_a_guests_files_and_versions_are_bounded(memory, config):
    view, scope = memory.view(ALICE), config.folder.scope(ALICE)
    for number in range(60):
        view.save(f"user/{number}/a.md", "x")
        view.delete(f"user/{number}/a.md")
    assert (len(view.versions()), os.listdir(scope)) == (50, [".versions"])
    for letter in "abcd":
        view.save("user/big.md", letter * 400_000)
    assert sum(version.size for version in view.versions()) <= 2**20
    for number in range(499):
        (scope / f"{number}.md").touch()
    with pytest.raises(LimitError, match="500 notes"):
        view.save("user/more.md", "")


def test_forget_leaves_no_byte_of_a_guest(memory, config):
    def traces():
        files = [file for file in config.home.rglob("*") if file.is_file()]
        return [f for f in files if "zanzibar" in f.name or b"zanzibar" in f.read_bytes()]

    view = memory.view(ALICE)
    memory.view(Guest("bob")).save("user/a.md", "kept")
    view.save("user/zanzibar.md", "zanzibar one")
    view.save("user/zanzibar.md", "zanzibar two")
    assert view.search("zanzibar")
    memory.close()
    assert len(traces()) == 2
    memory.forget(ALICE)
    memory.forget(ALICE)
    assert (traces(), view.index(), view.search("zanzibar"), view.versions()) == ([], "", [], [])
    assert memory.view(Guest("bob")).read("user/a.md").body == "kept"
    with pytest.raises(NoteError, match="Only a guest or peer"):
        memory.forget(OPERATOR)
