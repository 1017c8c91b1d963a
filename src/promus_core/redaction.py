"""Keeps keys out of error messages and logs."""

import os
import re

HIDDEN = "[redacted]"

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_SHORTEST_SECRET = 12
_URL = re.compile(r"\b((?:https?|wss?)://)(?:([^\s/'\"]*)@)?([^\s/?#'\"]+)([^\s'\"]*)")
_KEY_PARAMETER = re.compile(r"([?&][\w-]{0,40}(?:key|token|secret|auth|password)=)[^&#]+", re.I)
_LONG_WORD = re.compile(r"[\w:%-]{20,}")
# Hashes, addresses, CIDs and words joined by hyphens are long too, but public.
_PUBLIC_WORD = re.compile(r"0x[0-9a-fA-F]+|baf[a-z2-7]{50,}|[a-z]+(?:[-_][a-z]+|[-_]\d+)+")
_API_KEY = re.compile(r"\bsk-[\w-]{20,}")

_declared_variables: set[str] = set()


def declare_secret(variable: str) -> None:
    """Hide this environment variable's value, whatever its name."""
    _declared_variables.add(variable)


def redact(text: str) -> str:
    """Hide the environment's secrets, API keys, and whatever looks like a key inside a URL."""
    for name in os.environ:
        if name in _declared_variables or _SECRET_VARIABLE.search(name):
            secret = os.environ.get(name, "").strip().removeprefix("0x")
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, HIDDEN)
    return _API_KEY.sub(HIDDEN, _URL.sub(_redact_url, text))


def _redact_url(url: re.Match[str]) -> str:
    scheme, credentials, host, rest = url.groups()
    rest = _KEY_PARAMETER.sub(rf"\1{HIDDEN}", rest)
    rest = _LONG_WORD.sub(lambda word: word[0] if _PUBLIC_WORD.fullmatch(word[0]) else HIDDEN, rest)
    return f"{scheme}{f'{HIDDEN}@' if credentials else ''}{host}{rest}"
