"""The block that holds one commitment's reasoning, as docs/pulse.md lays it out.

Each has a key of its own, so that one can be disclosed. That key, the nonce and the action are
sealed to the agent's inbox key, which comes back with a restore.
"""

import hashlib
import os
from typing import Self

import attrs

from promus_core import crypto
from promus_core.inbox_key import InboxKey
from promus_plugin_onchain.pulse.errors import PulseError

_LABEL = crypto.label("pulse/reasoning")
_VERSION = bytes([crypto.FORMAT_VERSION])
_HEADER_BYTES = 1 + 32 + 4


@attrs.frozen(repr=False)
class Secrets:
    key: bytes
    nonce: bytes
    action: bytes

    @classmethod
    def new(cls, action: bytes) -> Self:
        return cls(os.urandom(32), os.urandom(32), action)


def seal(reasoning: str, secrets: Secrets, intent_hash: bytes, inbox: bytes) -> bytes:
    wrapped = crypto.wrap(inbox, _LABEL + secrets.key + secrets.nonce + secrets.action)
    header = _VERSION + _fingerprint(secrets.key) + len(wrapped).to_bytes(4)
    return header + wrapped + crypto.encrypt(secrets.key, reasoning.encode(), _LABEL + intent_hash)


def open_secrets(block: bytes, inbox: InboxKey) -> Secrets:
    plain = inbox.open(block[_HEADER_BYTES : _body_start(block)])
    # The label keeps this from opening anything else that was sealed to the same key.
    if not (plain and plain.startswith(_LABEL)):
        raise PulseError(
            "The record is not sealed to this agent's keys. Ask the owner who made it."
        )
    plain = plain.removeprefix(_LABEL)
    return Secrets(plain[:32], plain[32:64], plain[64:])


def open_reasoning(block: bytes, key: bytes, intent_hash: bytes) -> str:
    """AES-GCM alone would let one block open to two texts under two keys, so the key is pinned."""
    if not block.startswith(_VERSION + _fingerprint(key)):
        raise PulseError("That is not the key of this record. Ask for the disclosure again.")
    try:
        return crypto.decrypt(key, block[_body_start(block) :], _LABEL + intent_hash).decode()
    except ValueError as error:
        raise PulseError("The record was not made for this commitment. Do not trust it.") from error


def _fingerprint(key: bytes) -> bytes:
    return hashlib.sha256(_LABEL + key).digest()


def _body_start(block: bytes) -> int:
    return _HEADER_BYTES + int.from_bytes(block[_HEADER_BYTES - 4 : _HEADER_BYTES])
