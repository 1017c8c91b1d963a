"""Other people's text, made safe to show and cut to size."""

from prompt_toolkit.utils import get_cwidth

from promus_cli.terminal import printable

_LONGEST_LINE = 1000


def one_line(text: str, *, squeeze: bool = True) -> str:
    safe = printable(text[:_LONGEST_LINE])
    return " ".join(safe.split() if squeeze else safe.expandtabs().splitlines())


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
