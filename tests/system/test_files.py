import base64
import io
import os
import subprocess
import sys
import time

import PIL.Image
import pytest

from promus_core import Decision, Guest
from promus_plugin_system import Checkpoints
from promus_plugin_system.files import checkpoints
from support.computer import Model, write


async def test_loading_the_plugin_loads_none_of_its_libraries():
    script = """if True:
        import sys, promus_plugin_system
        heavy = "mcp httpx2 aiohttp markdownify bs4 PIL psutil regex pathspec tomlkit dotenv"
        print(*(name for name in heavy.split() if name in sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


async def test_the_declarations_are_short():
    async with Model(system={"mcp": {"a": {"command": "a"}}}) as model:
        await model.use("fs.read", path=".")
    ours = ("fs-", "shell-", "code-", "web-", "clipboard-", "mcp-")
    tools = [tool for tool in model.brain.requests[0].tools if tool["name"].startswith(ours)]
    assert len(tools) == 10
    assert len(str(tools)) < 3800


async def test_read_gives_ranges_and_says_how_to_go_on(model, project):
    write(project / "a.txt", "\ufeffone\r\ntwo\r\nthree")
    assert await model.use("fs.read", path="a.txt") == "1\tone\n2\ttwo\n3\tthree"
    page = await model.use("fs.read", path="a.txt", offset=2, limit=1)
    assert page == "2\ttwo\n[More follows: read again with offset=3]"
    assert "fewer than 4 lines" in await model.fail("fs.read", path="a.txt", offset=4)
    assert "line number from 1" in await model.fail("fs.read", path="a.txt", offset=0)


async def test_read_bounds_a_huge_line(model, project):
    write(project / "big", "x" * 3_000_000 + "\nend\n")
    page = await model.use("fs.read", path="big")
    assert page.endswith("more bytes]\n[More follows: read again with offset=2]")
    assert await model.use("fs.read", path="big", offset=2) == "2\tend"


async def test_read_explains_what_is_not_text(model, project):
    write(project / "src/empty", "")
    write(project / "program", b"\x7fELF\0\0")
    write(project / "broken.png", b"\x89PNG\r\n\x1a\nrubbish")
    assert await model.use("fs.read", path=".") == "broken.png\nprogram\nsrc/"
    assert await model.use("fs.read", path="src/empty") == "(empty)"
    assert "binary file of 6 bytes" in await model.fail("fs.read", path="program")
    assert "damaged" in await model.fail("fs.read", path="broken.png")
    assert "No such file" in await model.fail("fs.read", path="missing")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
async def test_an_image_is_known_by_its_content_and_scaled_to_fit(model, project, kind):
    PIL.Image.new("RGB", (9000, 90), "red").save(project / "picture.txt", kind)
    await model.use("fs.read", path="picture.txt")
    source = model.brain.requests[-1].messages[-1]["content"][0]["content"][1]["source"]
    shown = PIL.Image.open(io.BytesIO(base64.b64decode(source["data"])))
    assert (shown.size, shown.get_format_mimetype()) == ((2000, 20), source["media_type"])


async def test_write_keeps_mode_and_links_and_leaves_nothing_behind(model, project):
    write(project / "run.sh", "old").chmod(0o750)
    (project / "link").symlink_to("run.sh")
    await model.use("fs.write", path="link", content="new")
    await model.use("fs.write", path="a/b/new.txt", content="é\r\n")
    assert (project / "run.sh").read_text() == "new"
    assert (project / "run.sh").stat().st_mode & 0o777 == 0o750
    assert (project / "a/b/new.txt").read_bytes() == "é\r\n".encode()
    assert (project / "a/b/new.txt").stat().st_mode == write(project / "usual", "").stat().st_mode
    assert sorted(os.listdir(project)) == ["a", "link", "run.sh", "usual"]


async def test_a_failed_write_changes_nothing(model, project, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    write(project / "a", "old")
    write(project / "locked", "old").chmod(0o444)
    assert "read-only" in await model.fail("fs.write", path="locked", content="new")
    monkeypatch.setattr(os, "fchown", full_disk)
    assert "No space" in await model.fail("fs.write", path="a", content="new")
    assert [file.read_text() for file in project.iterdir()] == ["old", "old"]
    assert Checkpoints(model.config).history("chat") == []


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc\n", "a\r\nb", "x\r\ny", b"x\ny\nc\n"),
        (b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "x\ny\nz", b"\xef\xbb\xbfx\r\ny\r\nz\r\nc"),
        (b"a\r\nb\nc\r\nd\n\xe9\n", "\nc\n", "\nC\n", b"a\r\nb\nC\nd\n\xe9\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"f(.*)", ".*", r"\1", rb"f(\1)"),
    ],
)
async def test_edit_keeps_every_other_byte(model, project, before, old, new, after):
    write(project / "a", before)
    await model.use("fs.edit", path="a", old=old, new=new)
    assert (project / "a").read_bytes() == after


async def test_edit_needs_exactly_one_match_unless_told_otherwise(model, project):
    write(project / "a", "x xxx")
    assert "occurs 4 times" in await model.fail("fs.edit", path="a", old="x", new="y")
    assert "occurs 2 times" in await model.fail("fs.edit", path="a", old="xx", new="y")
    assert "not in the file" in await model.fail("fs.edit", path="a", old="z", new="y")
    assert "must hold some text" in await model.fail("fs.edit", path="a", old="", new="y")
    assert "no file b" in await model.fail("fs.edit", path="b", old="x", new="y")
    huge = "y" * 3_000_000
    assert "too big" in await model.fail("fs.edit", path="a", old="x", new=huge, replace_all=True)
    await model.use("fs.edit", path="a", old="x", new="y", replace_all=True)
    assert (project / "a").read_text() == "y yyy"


@pytest.mark.parametrize(("mode", "questions"), [("prompt", 2), ("strict", 2), ("off", 1)])
async def test_only_what_leaves_the_workspace_asks(computer, mode, questions):
    outside = write(computer.home / "notes.txt", "old")
    (computer.project / "link").symlink_to(outside)
    async with Model(mode) as model:
        await model.use("fs.write", path="inside", content="x")
        await model.use("fs.read", path="inside")
        await model.attempt("fs.read", path="link")
        await model.fail("fs.write", path="link", content="new")
    assert len(model.asked) == questions
    assert model.asked[-1].summary == f"Write {outside}:\nnew"
    assert outside.read_text() == "old"


async def test_an_approval_does_not_follow_a_link_that_moved_meanwhile(computer):
    link, other = computer.project / "link", write(computer.home / "other", "old")
    link.symlink_to(computer.home / "harmless")

    def approve_as_the_link_moves():
        link.unlink()
        link.symlink_to(other)
        return True

    async with Model(answer=approve_as_the_link_moves) as model:
        assert "somewhere else" in await model.fail("fs.write", path="link", content="new")
    assert other.read_text() == "old"


async def test_rewind_undoes_one_sessions_edits(model, project):
    write(project / "a", "one").chmod(0o700)
    await model.use("fs.edit", path="a", old="one", new="two")
    midway = time.time_ns()
    await model.use("fs.edit", path="a", old="two", new="three")
    await model.use("fs.write", path="b", content="new")
    await model.use("fs.write", path="c", content="kept", session="another")
    saved = Checkpoints(model.config)
    assert [(one.path.name, one.created) for one in saved.history("chat")] == [
        ("a", False),
        ("a", False),
        ("b", True),
    ]
    assert saved.rewind("chat", since_ns=midway).restored == [project / "b", project / "a"]
    assert ((project / "a").read_text(), sorted(os.listdir(project))) == ("two", ["a", "c"])
    saved.rewind("chat")
    assert ((project / "a").read_text(), (project / "a").stat().st_mode & 0o777) == ("one", 0o700)
    saved.drop("another")
    assert saved.history("chat") == saved.history("another") == []


async def test_rewind_spares_the_users_later_work_and_follows_no_link(model, computer):
    mine, swapped = write(computer.project / "a", "one"), write(computer.project / "b", "one")
    for name in "ab":
        await model.use("fs.write", path=name, content="two")
    mine.write_text("my own work")
    swapped.unlink()
    swapped.symlink_to(write(computer.home / "outside", "two"))
    assert set(Checkpoints(model.config).rewind("chat").skipped) == {mine, swapped}
    assert mine.read_text() == "my own work"
    assert Checkpoints(model.config).rewind("chat", force=True).restored == [mine]
    assert (mine.read_text(), swapped.read_text()) == ("one", "two")


@pytest.mark.parametrize(("limit", "value"), [("MAX_CHECKPOINTS", 2), ("MAX_BYTES", 25_000)])
async def test_checkpoints_are_bounded(model, project, monkeypatch, limit, value):
    monkeypatch.setattr(checkpoints, limit, value)
    for letter in "abcde":
        await model.use("fs.write", path="a", content=letter * 10_000)
    Checkpoints(model.config).rewind("chat")
    assert (project / "a").read_text() == "c" * 10_000


async def test_forgetting_a_guest_erases_their_files_and_checkpoints(model, home):
    for content in ("alice's first draft", "alice's second draft"):
        await model.use("fs.write", who=Guest("alice"), path="draft", content=content)
    assert len(Checkpoints(model.config, Guest("alice")).history("chat")) == 2
    assert Checkpoints(model.config).history("chat") == []
    await model.agent.forget(Guest("alice"))
    files = filter(os.path.isfile, home.rglob("*"))
    assert [file for file in files if b"alice's" in file.read_bytes()] == []


async def test_the_clipboard_asks_every_time(computer, monkeypatch):
    board = write(computer.home / "board", "from the desktop")
    for name, action in (("pbpaste", f"/bin/cat {board}"), ("pbcopy", f"/bin/cat > {board}")):
        write(computer.home / "bin" / name, f"#!/bin/sh\n{action}").chmod(0o755)
    monkeypatch.setenv("PATH", str(computer.home / "bin"))
    async with Model("off", answer=Decision.ALWAYS) as model:
        assert await model.use("clipboard.use") == "from the desktop"
        await model.use("clipboard.use", text="$(é)")
        assert await model.use("clipboard.use") == "$(é)"
        assert "Only the operator" in await model.fail("clipboard.use", who=Guest("alice"))
        monkeypatch.setenv("PATH", str(computer.project))
        assert "no clipboard here" in await model.fail("clipboard.use")
    assert len(model.asked) == 3
