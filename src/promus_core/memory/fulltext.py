"""Full-text search with SQLite FTS5, in any script.

Create the table with `tokenize = "{TOKENIZER}"`, store `searchable(text)` in it, match it against
`full_text_query(question)`, and show `snippet(text, question)`.
"""

import re
import unicodedata
from itertools import groupby, pairwise

from promus_core.memory.text import fold

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"

MAX_QUERY_CHARS = 2000
MAX_TERMS = 48
SNIPPET_CHARS = 240

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Burmese, Khmer, kana and Hangul: no spaces mark the words, or endings stick to them.
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\uac00-\ud7a3{_HAN}"
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_PASSAGE = re.compile(rf"\S.{{0,{SNIPPET_CHARS - 1}}}(?!\S)|\S{{{SNIPPET_CHARS}}}")
_PREFIX_FROM = 5
_COMMON_WORDS = """a about an and any are as at be been but by can could did do does for from had
has have he her his how i if in is it its me my of on or our s she should so t that the their them
there they this to us was we were what when where which who whom why will with would you your
的 了 是 在 我 你 他 她 吗 呢 什 么 哪 有 和"""
_COMMON = frozenset(_COMMON_WORDS.split())


def searchable(text: str) -> str:
    """`text` as it is indexed: folded, with each character of an unspaced script as one word."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", fold(text))


def full_text_query(text: str) -> str:
    """An FTS5 query for any word of `text`, which is never read as syntax."""
    phrases = []
    for term in _terms(text):
        phrases.append(f'"{searchable(term)}"')
        if len(term) >= _PREFIX_FROM and term.isalpha():
            phrases.append(f'"{term}"*')
    return " OR ".join(phrases) or '""'


def snippet(text: str, query: str) -> str:
    """The short passage of `text` that holds most words of `query`."""
    stems = [term[: max(4, len(term) - 3)] for term in _terms(query)]

    def score(passage: str) -> int:
        return sum(map(fold(passage).__contains__, stems))

    return max(_PASSAGE.findall(" ".join(text.split())), key=score, default="")


def _terms(query: str) -> list[str]:
    terms: list[str] = []
    for place, part in enumerate(_UNSPACED_RUN.split(fold(query[:MAX_QUERY_CHARS]))):
        if place % 2 == 0:
            terms += ("".join(word) for wanted, word in groupby(part, _is_in_word) if wanted)
        elif len(part) <= 2:
            terms.append(part)
        else:
            terms += [*map("".join, pairwise(part)), *_IDEOGRAPH.findall(part)]
    telling = [term for term in terms if term not in _COMMON]
    return list(dict.fromkeys(telling or terms))[:MAX_TERMS]


def _is_in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM"
