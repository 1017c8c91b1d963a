"""Recovery codes, which open a keystore without any wallet."""

import base64
import hashlib
import os
import re

from promus_core import crypto
from promus_core.errors import IdentityError

_SECRET_BYTES, _CHECK_BYTES = 17, 3
_CODE = re.compile(r"[A-Z2-7]{32}")
_SEPARATORS = re.compile(r"[\s'\"\-\u2010-\u2015\ufeff]")
_LOOKALIKES = str.maketrans("018", "OIB")  # base32 has none of these digits


class RecoveryNeeded(IdentityError):
    """The operator's wallet could never unlock the agent, and no recovery code was given."""


def new_recovery_code() -> str:
    """Whoever has this code and the agent's reference has all of the agent's keys."""
    secret = os.urandom(_SECRET_BYTES)
    letters = base64.b32encode(secret + _check(secret)).decode()
    return "-".join(letters[at : at + 4] for at in range(0, len(letters), 4))


def recovery_key(code: str) -> bytes:
    """It depends on the code alone, so a rotation can keep the recipient without the code."""
    letters = _SEPARATORS.sub("", code).upper().translate(_LOOKALIKES)
    decoded = base64.b32decode(letters) if _CODE.fullmatch(letters) else b""
    secret = decoded[:_SECRET_BYTES]
    if decoded[_SECRET_BYTES:] != _check(secret):
        raise IdentityError(
            "That is not a recovery code, or it has a typing error. "
            "Give all eight groups of four characters, as Promus showed them."
        )
    return crypto.derive_key(secret, b"", "recovery-key")


def _check(secret: bytes) -> bytes:
    return hashlib.sha256(crypto.label("recovery-code") + secret).digest()[:_CHECK_BYTES]
