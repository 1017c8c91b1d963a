"""Private keys as people paste them."""

import re

from eth_account import Account
from eth_keys.constants import SECPK1_N

from promus_core.errors import ConfigError

_KEY = re.compile(r"(?:0[xX])?([0-9a-fA-F]{64})")


def parse_key(text: str, source: str) -> bytes:
    match = _KEY.fullmatch(text.strip().strip("'\""))
    if not (match and 0 < int(match[1], 16) < SECPK1_N):
        raise ConfigError(
            f"{source} does not hold a private key. Give 64 hex digits, with or without 0x."
        )
    return bytes.fromhex(match[1])


def address_of(key: bytes) -> str:
    address: str = Account.from_key(key).address
    return address
