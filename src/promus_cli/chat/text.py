"""Other people's text, made safe to show and cut to size."""

import unicodedata

from prompt_toolkit.utils import get_cwidth

from promus_cli.terminal import printable

_LONGEST_LINE = 1000
_UNSEEN = ("Cf", "Zl", "Zp", "Zs")


def one_line(text: str, *, squeeze: bool = True) -> str:
    safe = printable(text[:_LONGEST_LINE])
    return " ".join(safe.split() if squeeze else safe.expandtabs().splitlines())


def exact(text: str) -> str:
    """Also spells out what takes no room or looks like a space, for text that will be run."""
    return "".join(
        ascii(char)[1:-1] if char != " " and unicodedata.category(char) in _UNSEEN else char
        for char in printable(text.replace("\r", "\\r"))
    )


def clipped(text: str, width: int) -> str:
    """At most `width` columns."""
    if get_cwidth(text) <= width:
        return text
    text = text[: max(width - 1, 0)]
    while text and get_cwidth(text) >= width:
        text = text[:-1]
    return text + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
