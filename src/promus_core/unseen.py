"""Text for someone who is about to approve it: a model reads what a screen does not draw."""

import re

__all__ = ["spelled_out"]

_NOT_PLAIN = re.compile(r"[^\n\t -~]")
# Fillers and variation selectors, which count as printable.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


def spelled_out(text: str) -> str:
    """Each character that draws nothing, reorders text or passes for a space, as its escape."""
    return _NOT_PLAIN.sub(lambda match: _shown(match[0]), text)


def _shown(char: str) -> str:
    return char if char.isprintable() and not _BLANK.match(char) else ascii(char)[1:-1]
