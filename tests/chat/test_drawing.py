"""What the chat draws, without a terminal."""

import re

import pytest
from rich.cells import cell_len

from promus_cli.chat.calls import call_line, request_rows
from promus_cli.chat.markdown import MarkdownStream
from promus_cli.chat.menu import Menu
from promus_cli.chat.painter import Painter
from promus_cli.chat.pictures import named_pictures
from promus_core import ApprovalRequest, Effect

HOSTILE = "a\x1b[2J\x1b]52;c;eA==\x07\x9b1m\r\x08\u202e&#x202e;&#13;[x](&#x202e;)b"
LONG = {
    "paragraph": "".join(f"w{n} " for n in range(3000)),
    "list": "".join(f"- w{n}\n" for n in range(1000)),
    "code": "```py\n" + "".join(f"w{n} = 1\n" for n in range(1000)) + "```",
    "table": "| a | b |\n|---|---|\n" + "".join(f"| w{n} | x |\n" for n in range(500)),
}


def plain(rows):
    return re.sub(r"\x1b\[[\d;]*m", "", rows)


def streamed(text, step=1, width=40):
    stream = MarkdownStream(Painter(lambda: width))
    rows = [stream.feed(text[start : start + step]) for start in range(0, len(text), step)]
    return plain("".join(rows) + stream.finish())


def approval(summary, tool="shell.run", **arguments):
    request = ApprovalRequest(
        tool=tool, arguments=arguments, effect=Effect.EXEC, summary=summary, reason="it runs"
    )
    return plain(request_rows(Painter(lambda: 40), request, is_local=True))


def test_a_request_hides_no_text_in_characters_that_draw_nothing():
    assert "é\\U000e0101\\u3164\\u200b" in approval("é\U000e0101\u3164\u200b")


def test_markdown_looks_the_same_however_it_is_cut():
    text = (
        "# Title\r\n\r\nA **b** <T> [c](http://d)\nnext\n\n[e]: http://f\n\n"
        "````md\n```\n\n  x\n```\n````\n<div>g</div>"
    )
    rows = ["Title", "", "A b <T> c (http://d)", "next", "", "[e]: http://f", ""]
    rows += ["```", "", "  x", "```", "", "<div>g</div>"]
    expected = "".join(f"  {row}".rstrip() + "\n" for row in ["", *rows])
    assert streamed(text) == streamed(text, 7) == streamed(text, 1000) == expected


@pytest.mark.parametrize("shape", LONG)
def test_a_long_block_is_shown_whole_while_its_unfinished_part_stays_small(shape):
    text, stream, shown = LONG[shape], MarkdownStream(Painter(lambda: 40)), ""
    for start in range(0, len(text), 2001):
        shown += stream.feed(text[start : start + 2001])
        assert plain(stream.tail()).count("w") < 700
    assert re.findall(r"w\d+", plain(shown + stream.finish())) == re.findall(r"w\d+", text)


@pytest.mark.parametrize("frame", ["{}", "`{}`", "```{0}\n{0}\n```", "|{}|\n|-|", "![{0}]({0})"])
def test_no_text_controls_the_terminal_or_reaches_the_first_column(frame):
    painter, text = Painter(lambda: 40), frame.format(HOSTILE + "界" * 30 + "\t┏" * 9)
    for rows, marks in (
        (streamed(text), " "),
        (plain(call_line(painter, text, {"path": text}, "✗", "red", text)), " ✗"),
        (approval(text, tool=text), " ┏┃┗"),
    ):
        assert all(row.isprintable() and cell_len(row) < 40 for row in rows.split("\n"))
        assert {row[0] for row in rows.split("\n") if row} <= set(marks)


def test_an_approval_shows_every_character_of_a_command():
    command = "echo  a\u200bb\u00a0c" + " " * 90 + "; rm x\r\n" + "\n" * 50 + "ls"
    rows = approval(command).split("\n")
    quoted = [row[2:] for row in rows if row.startswith("┃")]
    assert quoted[0] == r"echo  a\u200bb\xa0c"
    assert r"; rm x\r" in "".join(quoted).replace("↪", "")
    assert quoted[-1] == "ls"
    assert f"is {len(quoted)} rows long" in " ".join(rows)


def test_an_approval_of_a_write_shows_what_changes(tmp_path):
    (file := tmp_path / "a").write_text("same\n-- old\n")
    rows = approval(f"Write {file}:\nsame\n++ new\n", "fs.write", content="same\n++ new\n")
    assert "┃  same\n┃ --- old\n┃ +++ new\n┗" in rows


@pytest.mark.parametrize(("typed", "chosen"), [("", 0), ("Y", 1), ("es", None), ("yes sir", None)])
async def test_only_the_start_of_an_answer_selects_it(typed, chosen):
    menu = Menu("Allow?", ["No", "Yes"], strict=True)
    menu.typed.text = typed
    menu.accept()
    assert (menu.answer.result() if menu.answer.done() else None) == chosen


def test_a_picture_is_attached_by_a_mention_or_a_dropped_path_only(project):
    (file := project / "a b.PNG").touch()
    (project / "c.png").touch()
    assert (
        named_pictures(f"see '{file}'") == named_pictures(str(file).replace(" ", "\\ ")) == [file]
    )
    assert [path.name for path in named_pictures("is @c.png, or ./c.png?")] == ["c.png"]
    assert named_pictures("delete c.png and @missing.png") == []
