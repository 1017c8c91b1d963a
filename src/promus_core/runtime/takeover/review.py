"""What the operator is shown before a checkpoint is applied, and what they answer."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

import attrs

from promus_core.runtime.takeover.settings import Setting


@attrs.frozen
class Stored:
    """The keys of one plugin's portable state, such as its schedules or contacts."""

    plugin: str
    keys: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Review:
    """What a checkpoint would bring. `host` wrote it, and is None if there is none to bring."""

    host: str | None = None
    written_at: float | None = None
    settings: tuple[Setting, ...] = ()
    """Only those that differ from this host's."""
    portable: tuple[Stored, ...] = ()
    cursors: tuple[str, ...] = ()
    paused: bool = False
    problem: str | None = None
    """Why the checkpoint cannot be used."""
    active_host: str | None = None
    can_take_over: bool = True


@attrs.frozen(kw_only=True)
class Consent:
    """The operator's answers. Whoever once had the agent's keys may have written the checkpoint.

    Args:
        checkpoint: Bring its settings, portable state, cursors, pause and ledger.
        trust: Also the settings that can run programs, reach outside, or loosen the gate.
        take_over: Make this host the active one, which takes a transaction.
    """

    checkpoint: bool = True
    trust: bool = False
    take_over: bool = True


Decide: TypeAlias = Consent | Callable[[Review], Awaitable[Consent]]


async def decide(consent: Decide, review: Review) -> Consent:
    return consent if isinstance(consent, Consent) else await consent(review)
