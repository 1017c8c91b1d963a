import os

import pytest

from promus_core.errors import NoteError
from promus_core.memory import Memory

CLEAN = "---\ndescription: 'Hours: nine to five'\nvisibility: public\n---\nOpen daily.\n"
PUBLIC = "---\nvisibility: public\n---\ntext"


def test_a_saved_note_is_read_listed_and_deleted(memory, config):
    saved = memory.save("user/job/prefs.md", "# Editor\nDark mode.", "Likes: dark #1 😀")
    note = memory.read("user/job/prefs.md")
    assert (note.title, note.description) == ("Editor", "Likes: dark #1 😀")
    assert (note.body, note.visibility) == ("# Editor\nDark mode.", "private")
    assert note.text == saved.text == (config.folder.memory / note.path).read_text()
    assert [info.path for info in memory.list("user/j")] == [note.path]
    assert memory.list("agent/") == []
    memory.delete(note.path)
    assert (memory.list(), memory.index(), memory.search("dark")) == ([], "", [])
    assert os.listdir(config.folder.memory / "user") == ["MEMORY.md"]
    for action in (memory.read, memory.delete):
        with pytest.raises(NoteError, match="no note"):
            action(note.path)


def test_other_frontmatter_survives_a_save(memory, put):
    put("user/a.md", "---\ndescription: old\n# mine\nmeta:\n  n: [1, 2]\ntags: [a]\n---\nold")
    note = memory.save("user/a.md", "---\ntags: [b]\n---\nnew", "fresh")
    assert note.text == "---\ndescription: fresh\n# mine\nmeta:\n  n: [1, 2]\ntags: [b]\n---\nnew"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("'", ""),
        CLEAN.replace("---\n", "---  \n"),
        "\n" + CLEAN.replace("---\nOpen", "---\n\nOpen"),
        CLEAN.replace(": 'Hours: nine to five'", ": >\n  Hours: nine\n  to five"),
        CLEAN.replace(": 'Hours: nine to five'", ":\n\tHours: nine to five"),
        CLEAN.replace("visibility: public", 'Visibility:  "Public"  # for guests'),
        CLEAN.replace("visibility: public", "visibility:public"),
        CLEAN.replace("\ndes", "\n  des").replace("\nvis", "\n  vis"),
    ],
)
def test_a_hand_edited_note_loads_as_its_clean_twin(memory, put, text):
    put("agent/a.md", text)
    note = memory.read("agent/a.md")
    assert (note.description, note.body) == ("Hours: nine to five", "Open daily.\n")
    assert (note.visibility, memory.problems()) == ("public", [])


@pytest.mark.parametrize(
    "value", ["2024", "yes", "2024-13-45", "1.10", "[draft] plan", '"A" plan', "*new*", "@sam #2"]
)
def test_any_value_is_the_text_that_was_typed(memory, put, value):
    put("user/a.md", f"---\ndescription: {value}\n---\nbody")
    assert memory.read("user/a.md").description == value


@pytest.mark.parametrize("text", ["Milk\n\nEggs", "---\nMilk\n---\nEggs", "---\nMilk\nEggs"])
def test_a_note_needs_no_frontmatter(memory, put, text):
    put("user/list.md", text)
    note = memory.read("user/list.md")
    assert (note.title, note.description, note.body) == ("list", "Milk", text)


def test_alias_bombs_and_deep_nesting_are_not_expanded(memory, put):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    put("user/a.md", f"---\na0: &a0 x\n{levels}tags: *a30\nb: {'[' * 9000}\ntitle: t\n---\nbody")
    assert memory.read("user/a.md").title == "t"
    assert len(memory.save("user/a.md", "new").text) < 12_000


@pytest.mark.parametrize(
    "head",
    [
        "visibility: public\nvisibility: private",
        "visibility: [public, private]",
        "visibility: true",
        "visibility: not public",
        "meta:\n  visibility: public",
        'description: "one\nvisibility: public\nx: two"',
        "visibility: public\na stray line",
    ],
)
def test_anything_doubtful_is_private(memory, put, head):
    put("agent/a.md", f"---\n{head}\n---\ntext")
    assert memory.read("agent/a.md").visibility == "private"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_file_that_is_not_utf8_is_named(memory, put, encoding):
    put("user/a.md", "one\ncafé".encode(encoding))
    with pytest.raises(NoteError, match="not UTF-8"):
        memory.read("user/a.md")
    (problem,) = memory.problems()
    assert (problem.path, problem.line) == ("user/a.md", 2 if encoding == "cp1252" else 1)


@pytest.mark.parametrize(
    "path",
    [
        *["", "a.md", "user", "user/a", "other/a.md", "/user/a.md", "user\\a.md", "user/../a.md"],
        *["user/\u200d../a.md", "user/.a.md"],
        *["user/.git/a.md", "user/a\n.md", "user/a\0.md", "user/\ud800.md"],
        *["user/memory.md", "user/MEMORY.md/a.md", f"user/{'é' * 200}.md", f"user/{'a/' * 20}a.md"],
    ],
)
def test_bad_paths_are_refused(memory, path):
    for action in (memory.read, memory.delete, memory.sensitivity, lambda p: memory.save(p, "x")):
        with pytest.raises(NoteError, match="Cannot use the path"):
            action(path)


def test_links_and_special_files_are_refused_and_reported(memory, put, tmp_path):
    folder = put("user/real.md", "real").parent
    (tmp_path / "outside.md").write_text("outside")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    (folder / "linked").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.md")
    for path in ("user/link.md", "user/linked/outside.md", "user/pipe.md"):
        for action in (memory.read, memory.delete, lambda p: memory.save(p, "x")):
            with pytest.raises(NoteError, match=r"symbolic link|not a regular file"):
                action(path)
    with pytest.raises(NoteError, match="is a file"):
        memory.save("user/real.md/a.md", "x")
    assert (tmp_path / "outside.md").read_text() == "outside"
    assert memory.index() == "- user/real.md: real\n"
    assert [p.path for p in memory.problems()] == ["user/link.md", "user/linked", "user/pipe.md"]


def test_input_past_a_limit_changes_nothing(memory):
    memory.save("user/a.md", "kept")
    for content, description, cause in [
        ("é" * 3_000_000, None, "larger than 4 MiB"),
        ("x", "d" * 2000, "at most 1024"),
        ("\ud800", None, "not valid Unicode"),
    ]:
        with pytest.raises(NoteError, match=cause):
            memory.save("user/a.md", content, description)
    assert memory.read("user/a.md").body == "kept"


def test_spellings_that_macos_takes_for_one_file_are_one_note(memory):
    memory.save("user/Café.md", "one")
    memory.save("./USER//cafe\u0301.MD", "two")
    assert [note.path for note in memory.list()] == ["user/Café.md"]
    assert memory.read("user/CAFÉ.md").body == "two"


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("./Agent/PERSONA.md", "x", "persona"),
        ("agent/perſona.md", None, "persona"),
        ("agent//ｉdentity.md", "x", "identity"),
        ("agent/Skills/a/skill.md", "x", "skill"),
        ("agent/skills/a/notes.md", None, "skill"),
        ("agent/FAQ.md", "x", "a public note"),
        ("agent/faq.md", "---\nvisibility: private\n---\nx", "a public note"),
        ("agent/faq.md", None, "a public note"),
        ("agent/new.md", PUBLIC, "makes a note public"),
        ("agent/new.md", "\ufeff--- \r\n'VISIBILITY' : Public\r\n---\r\nx", "makes a note public"),
        ("agent/new.md", '---\nvisibility: "\\x70ublic"\n---\nx', "makes a note public"),
    ],
)
def test_sensitive_changes_are_known_in_every_spelling(memory, put, path, content, reason):
    put("agent/faq.md", PUBLIC)
    assert reason in memory.sensitivity(path, content)


def test_ordinary_changes_need_no_approval(memory):
    assert memory.sensitivity("agent/a.md", "About\nvisibility: public") is None
    assert memory.sensitivity("agent/a.md") is None
    assert memory.sensitivity("user/persona.md", PUBLIC) is None
    assert memory.save("user/persona.md", PUBLIC).visibility == "private"


def test_a_stale_short_save_does_not_lose_the_long_text(memory):
    long = "A long history. " * 100
    memory.save("user/a.md", long)
    for number in range(30):
        memory.save("user/a.md", f"short {number}")
    memory.delete("user/a.md")
    texts = [memory.read_version(version.id) for version in memory.versions("user/a.md")]
    assert (len(texts), texts[0], texts[-1]) == (20, "short 29", long)
    assert {version.path for version in memory.versions()} == {"user/a.md"}
    with pytest.raises(NoteError, match="no version"):
        memory.read_version("../state.db")


def test_the_starter_never_overwrites_and_the_persona_is_bounded(memory, config):
    memory.write_starter("Ada")
    assert memory.persona().startswith("You are Ada")
    assert (config.folder.memory / "user").is_dir()
    memory.save("agent/persona.md", "word " * 5000)
    memory.write_starter("Bob")
    assert memory.persona().startswith("word")
    assert len(memory.persona()) < 8100


def test_building_a_memory_touches_no_file(config):
    before = sorted(config.folder.root.rglob("*"))
    Memory(config).close()
    assert sorted(config.folder.root.rglob("*")) == before
