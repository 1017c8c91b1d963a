"""Text as it is compared, and as it is shown where room is short."""

import re
import unicodedata

INVISIBLE = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef"
)
# Latin, Greek and Cyrillic accents, then the vowel signs of Hebrew and Arabic.
_UNSPOKEN = re.compile(f"[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f{INVISIBLE}]+")
_PIECE = 256


def fold(text: str) -> str:
    """`text` without case, accents, width or invisible characters. Line numbers stay the same."""
    if text.isascii():
        return text.lower()
    # In pieces, because normalizing a long run of combining marks takes quadratic time.
    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    bare = (_UNSPOKEN.sub("", unicodedata.normalize("NFKD", piece)) for piece in pieces)
    return "".join(unicodedata.normalize("NFC", piece) for piece in bare).casefold()


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def tidy(text: str) -> str:
    """`text` without a byte order mark and with Unix line ends."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
