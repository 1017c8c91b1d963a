"""Commitments and scores as the contract has them."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

import attrs
from eth_abi.abi import encode
from eth_hash.auto import keccak

from promus_core.chain import ZERO_ADDRESS
from promus_core.crypto import derive_key
from promus_core.wallet import address_of

SELF_ATTESTER_KEY = derive_key(b"no secret", b"", "pulse/self-attested")
"""Public on purpose: it vouches for nothing, and anyone can see on the chain that it was used."""
SELF_ATTESTER = address_of(SELF_ATTESTER_KEY)


def intent_hash(token: int, nonce: bytes, action: bytes) -> bytes:
    return keccak(encode(["uint256", "bytes32", "bytes"], [token, nonce, action]))


class State(StrEnum):
    PENDING = "pending"
    REVEALED = "revealed"
    VIOLATED = "violated"
    EXPIRED = "expired"

    @classmethod
    def numbered(cls, number: int) -> "State":
        return list(cls)[number - 1]


@attrs.frozen(kw_only=True)
class Commitment:
    """The window includes both `opens_at` and `closes_at`, which are in the chain's time."""

    id: int
    token: int
    state: State
    executed: bool
    opens_at: int
    closes_at: int
    attester: str
    venue: str | None
    intent_hash: bytes
    reasoning_digest: bytes

    @classmethod
    def from_chain(cls, fields: Mapping[str, Any]) -> Self:
        return cls(
            id=fields["id"],
            token=fields["agentId"],
            state=State.numbered(fields["state"]),
            executed=fields["executed"],
            opens_at=fields["opensAt"],
            closes_at=fields["closesAt"],
            attester=fields["attester"],
            venue=None if fields["venue"] == ZERO_ADDRESS else fields["venue"],
            intent_hash=fields["intentHash"],
            reasoning_digest=fields["reasoningDigest"],
        )

    @property
    def is_swap(self) -> bool:
        return self.venue is not None

    @property
    def attestation(self) -> str:
        return "self-attested" if self.attester == SELF_ATTESTER else f"attested by {self.attester}"

    @property
    def opens(self) -> str:
        return _in_words(self.opens_at)

    @property
    def closes(self) -> str:
        return _in_words(self.closes_at)

    @property
    def last_call(self) -> float:
        """When a quarter of the window is left, and a reveal should wait no longer."""
        return self.closes_at - (self.closes_at - self.opens_at) / 4

    def is_overdue(self, now: float) -> bool:
        return self.state is State.PENDING and now > self.closes_at

    def facts(self, now: float | None = None) -> dict[str, object]:
        """For JSON. With the chain's time, also where the window stands."""
        facts = attrs.asdict(self) | {"self_attested": self.attester == SELF_ATTESTER}
        if now is None:
            return facts
        window = "early" if now < self.opens_at else "open" if now <= self.closes_at else "closed"
        return facts | {"window": window, "overdue": self.is_overdue(now)}


@attrs.frozen(kw_only=True)
class Tally:
    score: int
    kept: int
    violated: int
    expired: int
    pending: int
    executed: int
    """Those of the kept that were swaps at the Pulse hook. The rest are bare reveals."""

    def __str__(self) -> str:
        return (
            f"score {self.score}; {self.kept} kept ({self.executed} executed, "
            f"{self.kept - self.executed} only revealed), {self.violated} violated, "
            f"{self.expired} expired, {self.pending} pending"
        )


@attrs.frozen(kw_only=True)
class Score:
    ref: str
    attester: str | None
    """The one whose commitments were counted, or None for all."""
    tally: Tally
    self_attested: Tally
    """The part of `tally` for which nobody else vouched."""
    unpublished: int | None
    """The outcomes that the agent's ERC-8004 listing lacks. None if it has no listing."""

    def __str__(self) -> str:
        own = "all of it" if self.self_attested == self.tally else self.self_attested
        return f"{self.ref}: {self.tally}. Self-attested: {own}."


def _in_words(timestamp: int) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M:%S} UTC"
