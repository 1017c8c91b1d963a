import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from promus_core.memory import Memory

NOTES = {
    "user/editor.md": "Prefers dark mode in every editor.",
    "user/db.md": "We run PostgreSQL 16 for the invoices.",
    "user/cafe.md": "Rendez-vous au café de Zürich, Hauptstraße.",
    "user/zh.md": "猫的名字是小白，喜欢吃鱼。",
    "user/ja.md": "来週は東京でミーティングがあります。",
    "user/ko.md": "서울에서 회의가 있습니다.",
    "user/th.md": "ฉันชอบกินข้าวผัด",
    "user/hi.md": "मुझे किताब पसंद है",
    "user/el.md": "Ταξίδι στην Αθήνα",
    "user/ar.md": "ذَهَبَ إلى المَدْرَسَة",
    "agent/tagged.md": "---\ntags: [gardening]\n---\nWhat is it that they do?",
}


def paths(hits):
    return [hit.path for hit in hits]


def test_search_answers_questions_in_any_script(memory, put):
    for path, text in NOTES.items():
        put(path, text)
    questions = {
        "What do I prefer in my editors?": "user/editor.md",
        "postgres": "user/db.md",
        "ZURICH": "user/cafe.md",
        "hauptstrasse": "user/cafe.md",
        "我的猫叫什么？": "user/zh.md",
        "東京": "user/ja.md",
        "ﾐｰﾃｨﾝｸﾞ": "user/ja.md",
        "서울": "user/ko.md",
        "ข้าวผัด": "user/th.md",
        "किताब": "user/hi.md",
        "αθηνα": "user/el.md",
        "المدرسة": "user/ar.md",
        "gardening": "agent/tagged.md",
    }
    found = {question: paths(memory.search(question)) for question in questions}
    assert found == {question: [path] for question, path in questions.items()}


def test_a_query_is_only_text(memory):
    memory.save("user/a.md", "alpha")
    for query in ['"alpha', "alpha AND", "NOT alpha", "body:alpha*", "(alpha", "alpha\0\ud800"]:
        assert paths(memory.search(query)) == ["user/a.md"]
    for query in ["", "*", '""', "\u0301", "x " * 100_000]:
        assert memory.search(query) == []
    assert memory.search("alpha", limit=-1) == []


def test_the_snippet_shows_the_match_as_it_was_written(memory):
    memory.save("user/a.md", "filler " * 500 + "The Café opens at nine. " + "filler " * 500)
    (hit,) = memory.search("cafe")
    assert "Café" in hit.snippet
    assert len(hit.snippet) <= 240


def test_hand_edits_are_noticed(memory, put):
    memory.save("user/a.md", "apples")
    assert memory.index() == "- user/a.md: apples\n"
    for word in ("grapes", "lemons", "melons"):
        file = put("user/a.md", word)
        assert memory.index() == f"- user/a.md: {word}\n"
    assert (paths(memory.search("melons")), memory.search("apples")) == (["user/a.md"], [])
    file.unlink()
    assert memory.index() == ""


def test_a_large_index_is_bounded_and_sees_other_writers_at_once(memory, config, put):
    put("user/pinned.md", "---\npinned: true\n---\nallergies")
    for number in range(300):
        put(f"user/n{number}.md", "長い説明" * 100)
    memory.index()
    with Memory(config) as other:
        other.save("user/latest.md", "just now")
    *lines, last = memory.index().splitlines()
    assert {"- user/latest.md: just now", "- user/pinned.md: allergies"} < set(lines)
    assert last.startswith(f"({302 - len(lines)} more")
    assert len(memory.index().encode()) < 4200


def test_each_partition_has_its_own_index_file_written_only_on_change(memory, config):
    memory.save("agent/a.md", "travels", "about a")
    memory.save("user/b.md", "stays")
    memory.save("agent/skills/s/SKILL.md", "steps", "a skill")
    file = config.folder.memory / "agent/MEMORY.md"
    assert "- agent/a.md: about a\n" in file.read_text()
    assert "user/" not in file.read_text()
    assert "skill" not in file.read_text() + memory.index()
    inode = file.stat().st_ino
    memory.save("agent/a.md", "another body")
    memory.refresh()
    assert file.stat().st_ino == inode


@pytest.mark.parametrize("generated", [False, True])
def test_text_put_in_the_index_file_becomes_a_note(memory, config, put, generated):
    memory.save("user/a.md", "one")
    file = config.folder.memory / "user/MEMORY.md"
    put("user/MEMORY.md", "My dentist is Dr Oh.\n" + (file.read_text() if generated else ""))
    memory.save("user/b.md", "two")
    (hit,) = memory.search("dentist")
    assert hit.path.startswith("user/kept-from-index-")
    assert hit.path in file.read_text()
    put("user/MEMORY.md", "\ufeff" + file.read_text().replace("\n", "\r\n"))
    memory.refresh()
    assert len(memory.list()) == 3


@pytest.mark.parametrize("damage", ["deleted", "deleted while open", "garbage", "torn", "emptied"])
def test_a_lost_cache_is_rebuilt(memory, config, damage):
    memory.save("user/a.md", "apples")
    (database,) = config.folder.cache.glob("*.db")
    if damage != "deleted while open":
        memory.close()
    data = database.read_bytes()
    if damage.startswith("deleted"):
        shutil.rmtree(config.folder.cache)
    else:
        torn = data[:8192].ljust(len(data), b"\xff")
        database.write_bytes({"garbage": b"junk" * 999, "torn": torn, "emptied": b""}[damage])
    memory.save("user/b.md", "pears")
    assert "user/a.md" in (config.folder.memory / "user/MEMORY.md").read_text()
    assert paths(memory.search("apples pears")) == ["user/a.md", "user/b.md"]


WRITER = """
import sys
from promus_core.config import Config
from promus_core.memory import Memory
with Memory(Config()) as memory:
    for number in range(5):
        memory.save(f"user/{sys.argv[1]}{number}.md", "own")
        memory.save("user/shared.md", f"{sys.argv[1]}{number}")
        assert f"{sys.argv[1]}{number}.md" in memory.index()
"""


def test_processes_and_threads_lose_no_save(memory):
    def write(name):
        if name in "ab":
            subprocess.run([sys.executable, "-c", WRITER, name], check=True)
            return
        for number in range(5):
            memory.save(f"user/{name}{number}.md", "own")
            memory.save("user/shared.md", f"{name}{number}")
            assert f"{name}{number}.md" in memory.index()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    assert len(memory.list()) == 21
    texts = {memory.read_version(version.id) for version in memory.versions("user/shared.md")}
    texts.add(memory.read("user/shared.md").text)
    assert texts == {f"{name}{number}" for name in "abcd" for number in range(5)}
