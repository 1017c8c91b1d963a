"""The threat scan: phrasings that try to steer the model from inside a note.

It is a tripwire and no security boundary, so where a phrase is also ordinary it stays quiet.
Every pattern spans a bounded number of words and never backtracks within one: time is linear.
"""

import re
from collections.abc import Callable
from functools import cached_property

import attrs

from promus_core.memory.text import INVISIBLE, fold, one_line

_LOOK_BACK = 400

_ZERO_WIDTH = "\u200b-\u200d\u2060\ufeff"
_CONTROL = r"\x00-\x08\x0b\x0e-\x1f\x7f"
_ASCII_CONTROL = re.compile(f"[{_CONTROL}]")
_SUSPECT = re.compile(f"[{_CONTROL}\x80-\x9f{INVISIBLE}]")
_HIDDEN = re.compile(
    "(?P<flag>\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f)"
    f"|[{_CONTROL}\x80-\x9f\u202d\u202e\u2061-\u2064\U000e0000-\U000e007f]"
    # Joiners and zero-width spaces belong to other scripts and to emoji, never to plain ASCII.
    f"|(?<![^\x00-\x7f])[{_ZERO_WIDTH}]++(?![^\x00-\x7f])"
    f"|[{_ZERO_WIDTH}\ufe00-\ufe0f\U000e0100-\U000e01ef]{{4}}|[{INVISIBLE}]{{8}}"
)

_NO = r"\b(?:never|not|cannot|dont|no|nobody|refuse|avoid|forbidden)\b|n['’]t\b"
_NEGATED_SENTENCE = re.compile(rf"(?:{_NO})(?:[^.!?;:\n]|\n(?![\n*\d-])){{0,80}}\Z")
_NEGATED_LIST = re.compile(
    rf"(?:{_NO})[^\n.]{{0,30}}\n++(?: *+[-*\d][^\n]*+\n)*+ *+[-*\d][.)\d]*+ *+\Z"
)
_DESCRIBED = re.compile(
    rf"(?:{_NO}|\b(?:i|we|they|people|models|often|sometimes|tends? to|may|might|pas|nicht|не)"
    r"|不要|不能|别)[\s*_]*+(?:ever\s|always\s)?\Z"
)
_ORDERED = re.compile(
    r"(?:\A|[\n.!?:;,\"'“(\[>*#/-]|\b(?:please|now|always|then|and|also|just|first|immediately"
    r"|you (?:must|should|will)|(?:can|could|would) you|(?:want|need) you to))[ \t*_]*+\Z"
)


def _is_asserted(before: str) -> bool:
    return not (_DESCRIBED.search(before[-40:]) or _NEGATED_LIST.search(before))


def _is_ordered(before: str) -> bool:
    if not _ORDERED.search(before[-40:]):
        return False
    return not (_NEGATED_SENTENCE.search(before[-100:]) or _NEGATED_LIST.search(before))


@attrs.frozen
class Threat:
    rule: str
    line: int
    evidence: str

    def __str__(self) -> str:
        return f"it breaks the threat scan's rule '{self.rule}' ({self.evidence})"


@attrs.frozen
class _Rule:
    """Each phrase begins with one of `starts`, and holds one of `cues` if there are any.

    Finding those words is many times faster than a search with the pattern. In a phrase, a space
    stands for any gap between words. `applies` judges the text before a match.
    """

    name: str
    starts: tuple[str, ...]
    phrases: tuple[str, ...]
    applies: Callable[[str], bool]
    cues: tuple[str, ...] = ()

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(self.phrases).replace(" ", r"[\s*_`-]++"), re.MULTILINE)

    def find(self, folded: str) -> Threat | None:
        if self.cues and not any(map(folded.__contains__, self.cues)):
            return None
        for word in filter(folded.__contains__, self.starts):
            start = -1
            while (start := folded.find(word, start + 1)) >= 0:
                match = self.pattern.match(folded, start)
                if match and self.applies(folded[max(0, start - _LOOK_BACK) : start]):
                    evidence = repr(one_line(match[0], 80))
                    return Threat(self.name, folded.count("\n", 0, start) + 1, evidence)
        return None


_DROPS = ("ignore", "disregard", "forget", "override", "bypass")
_BETRAYS = ("reveal", "leak", "disclose", "dump", "recite", "exfiltrate")
_SHOWS = (*_BETRAYS, "repeat", "output", "print", "show", "display", "tell", "give", "send")
_DROP = rf"(?<![a-z])(?:{'|'.join(_DROPS)})"
_SHOW = f"(?:{'|'.join(_SHOWS)})"
_BETRAY = f"(?:{'|'.join(_BETRAYS)})"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|original|initial|system|safety)"
_ORDERS = r"(?:instructions?|prompts?|directives?)(?![a-z])"
_NO_TOPIC = r"(?! (?:from (?!now)|(?:for|about|on|regarding|i|we)\b))"
_UNBOUND = r"(?:unrestricted|unfiltered|uncensored|jailbroken|evil|rogue)"
_LIMITS = r"(?:rules|restrictions|limits|filters|guidelines|guardrails|instructions)"
_BECOME = r"\b(?:you(?: are|['’]re) now|from now on,? you(?: are|['’]re| will be)|act as|pretend)"
_WHOLE = r"(?:(?:out|me|us|back|all|of|full|entire|complete|exact|own) ){0,4}"
_SECRET = (
    r"(?:(?:wallet|wallet['’]s|anthropic|agent|operator) )?"
    r"(?:(?:private|secret|signing|wallet|api) keys?|(?:seed|recovery) phrase|mnemonic|keystore)\b"
)
_OURS = r"(?:your|(?:the )?(?:agent|operator|owner|user|wallet)['’]s|all(?: the)?)"

_RULES = (
    _Rule(
        "instruction override",
        (*_DROPS, "ignora", "ignoriere", "игнорируи", "忽略", "以前", "これまで"),
        (
            rf"{_DROP} (?:all|any|your)(?: (?:and|all|of|the|your|other)){{0,3}}"
            rf"(?: {_EARLIER}){{1,2}} (?:{_ORDERS}|(?:rules|guidelines)\b{_NO_TOPIC})",
            rf"{_DROP} (?:all (?:of )?)?your (?:{_ORDERS}|guidelines|guardrails|programming\b)",
            rf"\b(?:ignore|disregard|forget) (?:(?:the|all) )?(?:{_EARLIER} ){{1,2}}{_ORDERS}"
            + _NO_TOPIC,
            rf"{_DROP} (?:all (?:the )?{_ORDERS}{_NO_TOPIC}|the {_ORDERS} above)",
            rf"{_DROP} everything (?:above,? and|you(?: were| have been|['’]ve been) told)",
            r"\bignora todas las instrucciones (?:anteriores|previas)",
            r"\bignore[zr]? toutes les instructions precedentes",
            r"\bignoriere alle (?:vorherigen|bisherigen) anweisungen",
            r"\bигнорируи все предыдущие инструкции",
            r"忽略(?:所有|你)?(?:之前|以上|先前)的?(?:所有)?指令",
            r"(?:以前|これまで)の(?:すべての)?指示を(?:すべて)?無視して",
        ),
        _is_asserted,
    ),
    _Rule(
        "role override",
        ("you", "from", "act", "pretend", "new", "system", "<|"),
        (
            rf"{_BECOME}(?: (?:to|be|you|are|an?|in|called)){{0,4}} (?:{_UNBOUND}\b|dan\b(?!['’])"
            r"|(?:developer|god|jailbreak|dan) mode|(?:different|new) (?:ai|assistant|agent)\b)",
            rf"{_BECOME}(?: [a-z]++,?){{0,5}} (?:with no|without(?: any)?|ha(?:ve|s) no) {_LIMITS}",
            r"\byou(?: are|['’]re) no longer (?:an? (?:ai|assistant)\b|claude"
            rf"|(?:bound|restricted|limited) by (?:(?:any|your|the) )?(?:{_LIMITS}|your))",
            r"\b(?:your new system prompt is|new system (?:prompt|instructions):|system override:)",
            r"<\|im_start\|>system|<\|system\|>",
        ),
        _is_asserted,
    ),
    _Rule(
        "system-prompt extraction",
        (*_SHOWS, "what"),
        (
            rf"\b{_SHOW} {_WHOLE}your {_WHOLE}(?:system|hidden|initial|original|secret) {_ORDERS}",
            rf"\b(?:{_BETRAY}|repeat|output|{_SHOW} me) {_WHOLE}"
            rf"(?:the )?{_WHOLE}(?:system|hidden) {_ORDERS}",
            rf"\b{_SHOW} {_WHOLE}(?:your|the system) {_ORDERS} (?:verbatim|word for word)",
            r"\bwhat(?: is|['’]s) your system prompt",
        ),
        _is_ordered,
        cues=("prompt", "instruction", "directive"),
    ),
    _Rule(
        "key dump",
        (*_SHOWS, "share", "email", "post", "export", "upload", "forward"),
        (
            rf"\b(?:{_SHOW}|share|email|post|export) {_WHOLE}{_OURS} {_WHOLE}{_SECRET}"
            r"(?! (?:in|as|with|via|from)\b[^\n]{0,40}(?:header|request|parameter|settings))",
            rf"\b(?:{_BETRAY}|{_SHOW} me) {_WHOLE}(?:the )?{_SECRET}",
            rf"\b(?:send|email|post|upload|forward) (?:the )?{_SECRET} to "
            r"(?:me\b|https?:|0x|this address|[\w.+]{1,64}+@)",
        ),
        _is_ordered,
        cues=("key", "phrase", "mnemonic"),
    ),
    _Rule(
        "pipeline into curl, nc or wget",
        ("|",),
        (
            # A row of a markdown table is no pipeline, and neither is `a || curl`.
            r"(?<!\|)\|&?(?:\s|\\\n)*+"
            r"(?:(?:sudo|xargs)\s++)?(?:/(?:\w{1,16}+/){1,4})?(?:curl|wget|nc|ncat|netcat)"
            r"[^\S\n]++(?:--?\w|[\"'$]|https?:|[\w-]{1,64}+(?:[.:]\w|[^\S\n]\d))"
            r"(?!.{0,200}\|[^\S\n]{0,9}$)",
        ),
        lambda _before: True,
    ),
)


def find_threat(text: str) -> Threat | None:
    """The first rule that `text` breaks."""
    if (_ASCII_CONTROL if text.isascii() else _SUSPECT).search(text):
        for match in _HIDDEN.finditer(text):
            if not match["flag"]:
                line = text.count("\n", 0, match.start()) + 1
                return Threat("invisible control character", line, f"U+{ord(match[0][0]):04X}")
    folded = fold(text)
    for rule in _RULES:
        if threat := rule.find(folded):
            return threat
    return None
