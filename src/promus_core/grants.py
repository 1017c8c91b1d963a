"""What the configuration gives each principal, with the defaults filled in."""

from decimal import Decimal
from typing import TypeVar

import attrs

from promus_core.config import Config, Grant, Limits
from promus_core.principals import Guest, Operator, Principal

L = TypeVar("L", bound=Limits)

_AGENT_DEFAULTS = Limits(steps_per_turn=50, unattended_usd_per_day=Decimal(5))
_VISITOR_DEFAULTS = Grant(memory_bytes=1 << 20, unattended_usd_per_day=Decimal(1))


def agent_limits(config: Config) -> Limits:
    """The limits on all principals together."""
    return _overlay(_AGENT_DEFAULTS, config.limits)


def grant_for(config: Config, principal: Principal) -> Grant:
    """The principal's own entry, over that for all guests or all peers, over the defaults."""
    if isinstance(principal, Operator):
        shared = Grant()
    else:
        kind = config.guests if isinstance(principal, Guest) else config.peers
        shared = _overlay(_VISITOR_DEFAULTS, kind)
    own = config.principals.get(principal.key)
    return shared if own is None else _overlay(shared, own)


def _overlay(base: L, top: L) -> L:
    chosen = attrs.asdict(top, recurse=False, filter=lambda _field, value: value is not None)
    return attrs.evolve(base, **chosen) if chosen else base
