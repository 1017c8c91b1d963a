"""What this host last knew of being the active one. Reading it asks no chain."""

import attrs

from promus_core.state import State

_STORE = "active host"


@attrs.frozen
class Takeover:
    """When this host became the active one: a block's number, and seconds by the agent's clock.

    Another host may have acted on anything up to then. So a listener lists such a message but
    does not submit it, and a schedule skips the runs that were due.
    """

    block: int
    at: float


def last_takeover(state: State) -> Takeover | None:
    """None on a host that has been the active one since the mint, or has never been."""
    stored = state.store(_STORE).get("takeover")
    return Takeover(**stored) if stored else None


def was_active(state: State) -> bool:
    """The chain's last answer. A host that never had one is where the agent was made."""
    return bool(state.store(_STORE).get("active", True))


def changed_at(state: State) -> int:
    """The block in which that answer was first seen."""
    return int(state.store(_STORE).get("changed at", 0))


def remember_takeover(state: State, takeover: Takeover) -> None:
    with state.transaction(durable=True):
        state.store(_STORE).set("takeover", takeover)


def remember_active(state: State, is_active: bool, block: int) -> None:
    with state.transaction(durable=True):
        state.store(_STORE).set("active", is_active)
        state.store(_STORE).set("changed at", block)
