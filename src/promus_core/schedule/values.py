"""A schedule, which travels with the agent, and its progress, which stays on the host."""

import re
from decimal import Decimal
from typing import Literal, TypeAlias

import msgspec

from promus_core.errors import ConfigError, LimitError
from promus_core.principals import Principal, parse_principal
from promus_core.schedule.timing import Timing

DEFAULT_MAX_USD = Decimal("0.50")
MAX_PROMPT_CHARACTERS = 8000
ANYWHERE, NOWHERE = "auto", "none"

Outcome: TypeAlias = Literal["running", "waiting", "answered", "failed"]
"""A run is waiting when the model was down or the day's budget spent, and it will go on."""

_NAME = re.compile(r"\w[\w.-]{0,47}")


class Schedule(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    prompt: str
    timing: Timing
    creator: str
    """The key of the principal whose rights each run has."""
    max_usd: Decimal
    to: str
    """A channel's name, "auto" for one that reaches the creator, or "none"."""
    tools: tuple[str, ...] | None
    id: str
    """Tells it from an earlier schedule of the same name."""
    paired: bool = False
    """Its creator is a guest whom a pairing admitted, so it stops with that pairing."""
    stopped: str | None = None
    """Why it does not run."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ConfigError(
                f"{self.name!r:.60} cannot name a schedule: "
                "use up to 48 letters, digits, '.', '-' and '_'."
            )
        if not self.prompt.strip():
            raise ConfigError("The schedule has nothing to ask. Give it a prompt.")
        if len(self.prompt) > MAX_PROMPT_CHARACTERS:
            raise LimitError(
                f"A schedule's prompt has at most {MAX_PROMPT_CHARACTERS:,} characters. "
                "Put the rest in a note or a skill."
            )
        if not (self.max_usd.is_finite() and self.max_usd > 0):
            raise ConfigError(f"A run's cost cap must be above zero, not {self.max_usd}.")
        parse_principal(self.creator)

    @property
    def principal(self) -> Principal:
        return parse_principal(self.creator)


class Run(msgspec.Struct, frozen=True, kw_only=True):
    due: float
    session: str
    outcome: Outcome = "running"
    problem: str | None = None
    retries: int = 0
    retry_at: float = 0


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    handled: float
    """Every run up to this moment was started, or passed over."""
    last: Run | None = None
    by_hand: bool = False
    """The operator has asked for a run now."""
