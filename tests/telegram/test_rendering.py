import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promus_plugin_telegram.markdown import render
from promus_plugin_telegram.styled import MAX_SPANS, MAX_UNITS, Styled, utf16_length

FAMILY = "👨‍👩‍👧‍👦"


def styles(styled):
    return [(span.style, styled.text[span.start : span.end]) for span in styled.spans]


@pytest.mark.parametrize(
    ("markdown", "text", "spans"),
    [
        ("**a *b*** ~~c~~ `d`", "a b c d", "bold:a b|italic:b|strikethrough:c|code:d"),
        ("# Title **bold**\r\n\r\nBody", "Title bold\n\nBody", "bold:Title bold"),
        ("```py\nif a < b: **x**\n```", "if a < b: **x**", "pre:if a < b: **x**"),
        ("```\nnever closed", "never closed", "pre:never closed"),
        ("> a\n>> b", "a\n\nb", "blockquote:a\n\nb"),
        ("7. a\n9. b\n   - c", "7. a\n9. b\n   • c", ""),
        ("|a|b|\n|-|-|\n|1|2|3|", "|a|b|\n|-|-|\n|1|2|3|", "pre:|a|b|\n|-|-|\n|1|2|3|"),
        ("<b>x</b> & <script>", "<b>x</b> & <script>", ""),
        ("[bank.example](https://thief.example)", "bank.example (https://thief.example)", ""),
        ("<https://a.example> ![](https://b.example)", "https://a.example https://b.example", ""),
        ("[1]: https://a.example", "[1]: https://a.example", ""),
        ("snake_case_name, 2 * 3, **open", "snake_case_name, 2 * 3, **open", ""),
        ("> " * 40 + "deep", "> " * 40 + "deep", ""),
        ("#", "#", ""),
        ("lone \ud83d", "lone ?", ""),
    ],
)
def test_markdown_becomes_text_with_styles(markdown, text, spans):
    styled = render(markdown)
    assert styled.text == text
    assert "|".join(f"{style}:{part}" for style, part in styles(styled)) == spans


def test_a_cut_falls_between_paragraphs_and_a_code_block_goes_on_after_it():
    assert [p.text for p in render("a" * 3000 + "\n\n" + "b " * 1500).split()] == [
        "a" * 3000,
        ("b " * 1500).strip(),
    ]
    parts = render("```py\n" + "    line()\n" * 600 + "```").split()
    assert [(p.spans[0].language, styles(p)) for p in parts] == [
        ("py", [("pre", part.text)]) for part in parts
    ]
    assert [p.text.count("    line()") for p in parts] == [372, 228]


@pytest.mark.parametrize("emoji", [FAMILY, "🇫🇷", "e\u0301", "👍🏽"])
def test_no_cut_falls_inside_an_emoji(emoji):
    parts = [part.text for part in Styled("x" + emoji * 2500).split()]
    assert "".join(parts) == "x" + emoji * 2500
    assert {part.replace(emoji, "") for part in parts} == {"x", ""}


def test_every_style_survives_though_a_message_holds_only_a_hundred():
    parts = render("**a** " * 450).split()
    assert [style for part in parts for style in styles(part)] == [("bold", "a")] * 450


PIECES = ["**", "*", "`", "\n```\n", "\n", "\n\n", "> ", "- ", "#", " ", "[", "](u)", "<", "|"]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "ж", "😀" * 700, "\u0301" * 999]), max_size=40))
def test_any_text_fits_and_loses_no_letter(pieces):
    markdown = "".join(pieces)
    parts = render(markdown).split()
    for part in parts:
        assert part.text.strip()
        assert utf16_length(part.text) <= MAX_UNITS
        assert len(part.spans) <= MAX_SPANS
        assert all(0 <= span.start < span.end <= len(part.text) for span in part.spans)
    for letter in "ж😀\u0301":
        assert sum(part.text.count(letter) for part in parts) == markdown.count(letter)
