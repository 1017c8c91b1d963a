"""A job as the contract holds it."""

from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum, auto

import attrs

from promus_core import PromusError
from promus_core.chain import Asset
from promus_plugin_comms.directory import Party

WHOLE = 10_000
"""Shares are the provider's, in basis points."""
MARGIN_SECONDS = 30 * 60
"""Nothing is delivered later than this before a deadline: a late delivery is public, and unpaid."""


class JobError(PromusError):
    """The job does not exist, or this agent cannot do that to it now."""


class JobState(StrEnum):
    """In the contract's order. The first four are open."""

    FUNDED = auto()
    TAKEN = auto()
    DONE = auto()
    DISPUTED = auto()
    CANCELLED = auto()
    DECLINED = auto()
    EXPIRED = auto()
    ACCEPTED = auto()
    UNREVIEWED = auto()
    RULED = auto()
    AGREED = auto()
    LAPSED = auto()

    @classmethod
    def numbered(cls, number: int) -> "JobState":
        return list(cls)[number - 1]

    @property
    def is_open(self) -> bool:
        return self in (JobState.FUNDED, JobState.TAKEN, JobState.DONE, JobState.DISPUTED)


class Role(StrEnum):
    BUYER = auto()
    PROVIDER = auto()
    STEWARD = auto()


SIDES = {Role.BUYER: 0, Role.PROVIDER: 1}


@attrs.frozen(kw_only=True)
class Job:
    """Amounts are in base units, and times are the chain's. `role` is this agent's, if it has one.

    While the job is open, `deadline` ends its present state. Afterwards it is when the job ended.
    """

    id: int
    state: JobState
    role: Role | None
    parties: dict[Role, Party]
    names: dict[Role, str]
    """The same, as `REF#TENURE`. A job with no steward has none in either."""
    asset: Asset
    amount: int
    deadline: int
    review_seconds: int
    dispute_seconds: int
    fallback_share: int
    payout: int
    fee: int
    terms_hash: bytes
    result_digest: bytes

    @property
    def refund(self) -> int:
        return 0 if self.state.is_open else self.amount - self.payout - self.fee

    @property
    def own_part(self) -> int:
        """What its end credited to this agent."""
        parts = {Role.BUYER: self.refund, Role.PROVIDER: self.payout, Role.STEWARD: self.fee}
        return parts[self.role] if self.role else 0

    @property
    def is_own(self) -> bool:
        """Whether this agent chose it. Anyone can offer it a job, or name it as steward."""
        is_untaken = self.state in (JobState.FUNDED, JobState.CANCELLED)
        return self.role is Role.BUYER or (self.role is Role.PROVIDER and not is_untaken)

    @property
    def session(self) -> str:
        return session_of(self.id)

    @property
    def due(self) -> str:
        return f"{datetime.fromtimestamp(self.deadline, UTC):%Y-%m-%d %H:%M} UTC"

    def in_brief(self) -> dict[str, object]:
        """For the model."""
        other = Role.PROVIDER if self.role is Role.BUYER else Role.BUYER
        brief = {"id": self.id, "state": self.state, "role": self.role, other: self.names[other]}
        brief["amount"] = self.asset.format(self.amount)
        if self.state.is_open:
            return {**brief, "deadline": self.due}
        return {**brief, "payout": self.asset.format(self.payout)}


def session_of(job_id: int) -> str:
    """Where its work is done, and what the ledger files its costs under."""
    return f"job-{job_id}"


def percent(share: int) -> Decimal:
    return Decimal(share) / 100
